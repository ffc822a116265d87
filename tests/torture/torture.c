/* Starts the ranks, watches them, and checks the trace that rank 0 leaves. */
#include "torture/trace_check.h"
#include "torture/watchdog.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct run {
    const struct torture *options;
    bool is_traced;
    struct trace_check check;
    pid_t ranks[TORTURE_RANKS];
    int starting_rank;
};

static void set_number(const char *name, uint64_t value)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, value);
    test_setenv(name, text);
}

static void become_rank(void *arg)
{
    const struct run *run = arg;
    char job[64];
    (void)snprintf(job, sizeof job, "torture-%d-%" PRIu64, getppid(), run->options->seed);
    test_setenv("LULL_JOB", job);
    set_number("LULL_RANK", (uint64_t)run->starting_rank);
    set_number("LULL_SIZE", TORTURE_RANKS);
    set_number("TEST_SEED", run->options->seed);
    test_setenv("LULL_TRACE", run->starting_rank == 0 ? run->check.folder : NULL);
    rank_run(run->options, run->starting_rank);
    /* Unlike _exit(), this finishes the trace and runs ASan's leak check. */
    exit(0);
}

/* Returns the number of ranks that are still running, or -1 if one has failed. */
static int reap_ranks(struct run *run)
{
    int left = 0;
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        int status = 0;
        if (run->ranks[rank] != 0 && waitpid(run->ranks[rank], &status, WNOHANG) > 0) {
            run->ranks[rank] = 0;
        }
        if (status != 0) {
            (void)fprintf(stderr, "Rank %d ended with %s %d.\n", rank,
                          WIFEXITED(status) ? "status" : "signal",
                          WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
            return -1;
        }
        left += run->ranks[rank] != 0;
    }
    return left;
}

static void begin_epoch(uint64_t *random)
{
    for (size_t site = 0; site < MAX_SITES; site++) {
        atomic_store_explicit(&shared_state->sites[site].hits, 0, memory_order_relaxed);
    }
    atomic_store(&shared_state->epoch, test_random(random));
}

static bool has_begun(void)
{
    unsigned marks = 0;
    for (unsigned part = 0; part < PARTS; part++) {
        marks += atomic_load(&shared_state->marks[part]);
    }
    return marks != 0;
}

static bool watch(struct run *run)
{
    const struct torture *options = run->options;
    struct watchdog watchdog = {.ranks = run->ranks,
                                .hang_timeout_s =
                                    options->hang_timeout_s != 0 ? options->hang_timeout_s : 10};
    uint64_t random = options->seed;
    uint64_t start = lull_now();
    uint64_t next_check = start;
    int left = TORTURE_RANKS;
    for (; left > 0; left = reap_ranks(run)) {
        uint64_t now = lull_now();
        start = has_begun() ? start : now;
        atomic_store(&shared_state->is_over, now - start >= options->length_ns);
        if (options->stage_ns != 0) {
            atomic_store(&shared_state->due_stage, (unsigned)((now - start) / options->stage_ns));
        }
        if (now >= next_check) {
            next_check = now + CHECK_NS;
            enum watchdog_state watchdog_state = watchdog_check(&watchdog);
            if (watchdog_state == WATCHDOG_HUNG) {
                return false;
            }
            uint64_t percent = (now - start) % TEST_SECOND * 100 / TEST_SECOND;
            atomic_store(&shared_state->is_resting,
                         watchdog_state == WATCHDOG_LATE || percent + options->rest_percent >= 100);
            begin_epoch(&random);
            if (run->is_traced) {
                trace_check_poll(&run->check);
            }
        }
        if (options->disturb != NULL && left == TORTURE_RANKS) {
            options->disturb(run->ranks, &random);
        } else {
            test_sleep(20 * TEST_MS);
        }
    }
    return left == 0;
}

static void end_ranks(const struct run *run)
{
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        if (run->ranks[rank] != 0) {
            CHECK(kill(run->ranks[rank], SIGKILL) == 0 && waitpid(run->ranks[rank], NULL, 0) > 0);
        }
    }
}

static void print_outcome(const struct run *run, bool passed)
{
    printf("seed %" PRIu64 " %s after %u stage%s", run->options->seed, passed ? "passed" : "FAILED",
           shared_state->stage + 1, shared_state->stage == 0 ? "" : "s");
    if (run->is_traced) {
        printf(" and %lld KiB of trace", (long long)run->check.offset / 1024);
    }
    putchar(':');
    for (unsigned part = 0; part < PARTS; part++) {
        printf(" %u %s", shared_state->marks[part] / 2, parts[part].name);
    }
    uint64_t delays = 0;
    unsigned sites = 0;
    for (size_t site = 0; site < MAX_SITES; site++) {
        delays += shared_state->sites[site].delays;
        sites += shared_state->sites[site].delays != 0;
    }
    printf(" rounds; %" PRIu64 " delays at %u sites\n", delays, sites);
    CHECK(fflush(stdout) == 0);
}

bool torture_run(const struct torture *options)
{
    struct run run = {.options = options, .is_traced = options->seed % 4 < 2};
    if (run.is_traced) {
        trace_check_open(&run.check);
    }
    /* Without this, each forked rank would print the buffered output again. */
    CHECK(fflush(stdout) == 0);
    shared_state = test_shared_create(sizeof *shared_state);
    for (; run.starting_rank < TORTURE_RANKS; run.starting_rank++) {
        run.ranks[run.starting_rank] = test_fork(become_rank, &run);
    }
    bool passed = watch(&run);
    end_ranks(&run);
    passed = passed && (!run.is_traced ||
                        trace_check_close(&run.check, shared_state->tasks, shared_state->stops));
    print_outcome(&run, passed);
    struct shared_state *used = shared_state;
    shared_state = NULL;
    test_shared_destroy(used, sizeof *used);
    return passed;
}
