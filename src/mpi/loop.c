/*
 * A program is waiting if it keeps asking the same question and spends next to no time between its
 * tests. Tests of many requests in a row are one look, which ends when the first is asked again.
 */
#include "mpi/loop.h"

#include "clock/clock.h"
#include "mpi/idle.h"
#include "mpi/library.h"
#include "sys/sanitizer.h"

/*
 * The mean time between tests up to which a loop is empty, though it may read MPI_Wtime(). On a
 * slow machine it is the time of so many reads of the clock. An interpreter's loop takes longer.
 */
#define EMPTY_GAP_NS 100
enum {
    EMPTY_GAP_READS = 6,
    PYTHON_FACTOR = 3
};

/* A sanitizer slows the program's loop and the wrappers far more than it does the clock. */
#if defined(LULL_THREAD_SANITIZER) || defined(__SANITIZE_ADDRESS__)
#define BUILD_FACTOR 8
#else
#define BUILD_FACTOR 1
#endif

/* An interrupt takes less than this. */
#define INTERRUPTION_NS (50 * LULL_US)

enum {
    /* Gaps may run over by so many empty ones in all. */
    MOST_DEBT = 8,
    TESTS_AN_INTERRUPTION = 1024,
    /* A program that works between its tests is timed again only after so many. */
    UNTIMED_TESTS = 32,
    FREE_ROUNDS = 8
};

static LULL_THREAD_LOCAL struct {
    uint64_t start; /* of this test, in ticks */
    uint64_t end;   /* of the last one */
    uint64_t debt;
    unsigned untimed;
    unsigned since_interruption;
    /* Brent's search for a cycle: the question is replaced after ever more tests without it. */
    uint32_t question;
    uint64_t since_question;
    uint64_t longest_round;
} loop;

static uint64_t empty_gap_ticks;
static uint64_t interruption_ticks;

static uint64_t time_reads(unsigned count)
{
    const unsigned trials = 8;
    const unsigned batch = 32;
    uint64_t least = UINT64_MAX;
    for (unsigned trial = 0; trial < trials; trial++) {
        uint64_t start = lull_ticks();
        uint64_t end = start;
        for (unsigned read = 0; read < batch; read++) {
            end = lull_ticks();
        }
        least = lull_min(least, end - start);
    }
    return least * count / batch;
}

void lull_loop_prepare(void)
{
    empty_gap_ticks = lull_max(lull_mpi_ticks_in(EMPTY_GAP_NS), time_reads(EMPTY_GAP_READS));
    empty_gap_ticks *= BUILD_FACTOR;
    if (lull_mpi_variable("Py_IsInitialized") != NULL) {
        empty_gap_ticks *= PYTHON_FACTOR;
    }
    interruption_ticks = lull_mpi_ticks_in(INTERRUPTION_NS);
}

static bool gap_shows_work(uint64_t gap)
{
    uint64_t debt = lull_max(loop.debt + gap, empty_gap_ticks) - empty_gap_ticks;
    if (loop.since_interruption < TESTS_AN_INTERRUPTION) {
        loop.since_interruption++;
    }
    if (debt <= MOST_DEBT * empty_gap_ticks) {
        loop.debt = debt;
        return false;
    }
    if (gap >= interruption_ticks) {
        return true;
    }
    if (lull_mpi_self.cold_looks > 0) {
        return false;
    }
    bool is_rare = loop.since_interruption == TESTS_AN_INTERRUPTION;
    loop.since_interruption = 0;
    return !is_rare;
}

void lull_loop_begin_test(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    self->moved = false;
    self->pass_open = false;
    if (self->looks == 0) {
        return;
    }
    loop.start = lull_ticks();
    if (gap_shows_work(loop.start - loop.end)) {
        lull_mpi_finish_wait();
        loop.untimed = UNTIMED_TESTS;
        self->is_working = true;
    }
}

void lull_loop_found(void)
{
    lull_mpi_end_wait();
    lull_board_ring();
}

static void begin_loop(uint32_t question)
{
    loop.debt = 0;
    loop.since_interruption = 0;
    loop.question = question;
    loop.since_question = 0;
    loop.longest_round = 1;
    lull_mpi_count_look(FREE_ROUNDS);
}

static bool ends_round(uint32_t question)
{
    if (question == loop.question) {
        loop.since_question = 0;
        return true;
    }
    if (++loop.since_question >= loop.longest_round) {
        loop.question = question;
        loop.since_question = 0;
        loop.longest_round *= 2;
    }
    return false;
}

/* An empty loop can owe its gaps for a few rounds; one that gets further is waiting. */
static bool is_waiting(void)
{
    bool has_lasted = lull_mpi_count_look(FREE_ROUNDS);
    if (!has_lasted || loop.debt > empty_gap_ticks) {
        return false;
    }
    lull_mpi_self.is_working = false;
    return true;
}

void lull_loop_missed(uint32_t question)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (self->moved || self->pass_open ||
        (self->looks != 0 && lull_mpi_look_was_slow(lull_ticks() - loop.start))) {
        lull_loop_found();
        return;
    }
    if (loop.untimed > 0 || empty_gap_ticks == 0) {
        loop.untimed -= loop.untimed > 0;
        return;
    }
    if (self->looks == 0) {
        begin_loop(question);
    } else if (ends_round(question) && is_waiting()) {
        lull_mpi_step();
    }
    lull_mpi_time_look();
    loop.end = lull_ticks();
}
