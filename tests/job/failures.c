/* Ranks that die, stop, leave early or abort. The ranks are children, so not under mpirun. */
#include "job/fixture.h"

#include <lull/counters.h>

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_RANKS = 4,
    /* A segment has an area to get from, one for each rank to put to, and a word for atomics. */
    AREA = 300000,
    SEGMENT = (1 + MOST_RANKS) * AREA + 8,
    /* Of `steps`. */
    READY = 0,
    DONE = 1
};

static int victim;
static unsigned round_number;
static atomic_uint begun;
static atomic_uint ended;

static void check_blamed(int result, int error, const char *word)
{
    char name[32];
    int rank = -1;
    (void)snprintf(name, sizeof name, "rank %d ", victim);
    if (result != error || strstr(lull_last_error(), name) == NULL) {
        (void)fprintf(stderr, "round %u, victim %d: %d, %s\n", round_number, victim, result,
                      lull_last_error());
    }
    CHECK(result == error && strstr(lull_last_error(), name) != NULL);
    CHECK_ERROR(lull_job_status(job, &rank), error, word);
    CHECK(rank == victim);
}

static void check_dead(int result)
{
    check_blamed(result, -ECONNRESET, "");
}

static int wait_for_ever(void)
{
    return lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER);
}

static void note_end(lull_job *from, int status, void *data)
{
    CHECK(from == job && (status == 0 || status == -ECONNRESET));
    free(data);
    atomic_fetch_add(&ended, 1);
}

/* Each sender's numbers arrive in order, and so none twice. */
static void check_number(lull_job *from, const lull_message *message, void *arg)
{
    static uint64_t expected[MOST_RANKS];
    (void)from;
    (void)arg;
    CHECK(*(const uint64_t *)message->data == expected[message->rank]++);
}

static int begin_something(int rank, size_t size, unsigned kind)
{
    struct iovec piece = {pattern_create(size, (uint64_t)my_rank), size};
    void *data = piece.iov_base;
    size_t own_area = (size_t)(1 + my_rank) * AREA;
    int result = kind == 0   ? lull_send_async(job, rank, 0, &piece, 1, 0, note_end, data)
                 : kind == 1 ? lull_put_async(job, rank, own_area, data, size, note_end, data)
                             : lull_get_async(job, rank, 0, data, size, note_end, data);
    atomic_fetch_add(&begun, result == 0);
    free(result == 0 ? NULL : data);
    return result;
}

/* All ranks draw the same kinds, so that their collectives match. */
static int do_something(uint64_t *kinds, uint64_t *random)
{
    static uint64_t numbers[MOST_RANKS];
    static uint64_t words[AREA / 8];
    int rank = (int)test_below(random, (uint64_t)job_size);
    size_t size = test_below(random, test_below(random, 8) == 0 ? AREA : 100);
    unsigned kind = (unsigned)test_below(kinds, 11);
    switch (kind) {
    case 3:
        return send_pattern(rank, 0, size, 0, LULL_FOREVER);
    case 4:
        return lull_send(job, rank, 1, &(uint64_t){numbers[rank]++}, 8, LULL_ORDERED, LULL_FOREVER);
    case 5:
        return lull_get(job, rank, 0, words, size, LULL_FOREVER);
    case 6:
        return lull_fetch_add(job, rank, SEGMENT - 8, 1, NULL, LULL_FOREVER);
    case 7:
        return lull_job_barrier(job, LULL_FOREVER);
    case 8:
        return lull_job_allreduce(job, words, words, 1 + test_below(kinds, 2) * 9000, LULL_UINT64,
                                  LULL_SUM, LULL_FOREVER);
    case 9:
        return lull_job_quiesce(job, LULL_FOREVER);
    case 10:
        return lull_job_flush(job, LULL_FOREVER);
    default:
        return begin_something(rank, size, kind);
    }
}

static void sleep_beside(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    check_dead(wait_for_ever());
}

static void check_that_every_call_fails(void)
{
    uint64_t word = 0;
    check_dead(lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER));
    check_dead(lull_send(job, my_rank, 0, &word, 0, 0, LULL_FOREVER));
    check_dead(lull_put(job, my_rank, AREA, &word, 8, LULL_FOREVER));
    check_dead(begin_something(victim, 8, 0));
    check_dead(lull_job_barrier(job, LULL_FOREVER));
    check_dead(lull_job_barrier_test(job));
    check_dead(lull_job_broadcast(job, 0, &word, 8, LULL_FOREVER));
    check_dead(lull_job_flush(job, LULL_FOREVER));
}

static atomic_bool has_traffic;

/* A rank passes its verdict on by accepting its watchers, and by then must refuse to send. */
TEST_WRAP(int, accept4, (int fd, void *address, void *length, int flags))
{
    if (atomic_load(&has_traffic) && lull_job_status(job, NULL) != 0) {
        check_dead(lull_send(job, my_rank, 0, NULL, 0, 0, 0));
    }
    return TEST_REAL(accept4)(fd, address, length, flags);
}

static void join_for_traffic(size_t queue_size)
{
    static const lull_handler_fn handlers[] = {check_pattern, check_number};
    join((lull_job_options){.handlers = handlers,
                            .handler_count = 2,
                            .arg = &received,
                            .segment_size = SEGMENT,
                            .queue_size = queue_size});
}

static void work_until_a_death(int rank)
{
    uint64_t kinds = test_seed(round_number);
    uint64_t random = test_seed(round_number * MOST_RANKS + (unsigned)rank);
    join_for_traffic(round_number % 3 == 0 ? 16 << 10 : 0);
    atomic_store(&has_traffic, true);
    struct test_crew *crew = test_crew_start(round_number % 4 == 1, sleep_beside, NULL);
    CHECK(round_number % 4 != 2 || lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    atomic_fetch_add(&steps[READY], 1);
    int result = 0;
    while (result == 0) {
        result = do_something(&kinds, &random);
    }
    check_dead(result);
    test_crew_join(crew);
    check_that_every_call_fails();
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
    CHECK(atomic_load(&begun) == atomic_load(&ended));
    /* A search for leaks takes longer than the rest. */
    if (round_number % 16 != 0) {
        _exit(0);
    }
}

static pid_t ranks[MOST_RANKS];

static void start(int count, void (*run)(int rank))
{
    launch_prepare();
    for (int rank = 0; rank < count; rank++) {
        ranks[rank] = launch_rank(rank, count, run);
    }
    test_await(&steps[READY], (unsigned)count);
}

/* Returns how the victim has ended. */
static int reap(int count)
{
    int status = 0;
    for (int rank = 0; rank < count; rank++) {
        if (rank != victim) {
            test_reap(ranks[rank]);
        }
    }
    CHECK(waitpid(ranks[victim], &status, 0) == ranks[victim]);
    return status;
}

static void kill_and_reap(int count)
{
    CHECK(kill(ranks[victim], SIGKILL) == 0);
    int status = reap(count);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void every_survivor_names_a_rank_killed_at_a_random_moment(void **state)
{
    (void)state;
    const char *kills = getenv("TEST_KILLS");
    unsigned rounds = kills != NULL ? (unsigned)strtoul(kills, NULL, 10) : 200;
    uint64_t random = test_seed(0);
    for (round_number = 0; round_number < rounds; round_number++) {
        int count = 2 + (int)test_below(&random, MOST_RANKS - 1);
        victim = (int)test_below(&random, (uint64_t)count);
        test_setenv("LULL_WAIT", round_number % 5 == 0 ? "sleep" : NULL);
        start(count, work_until_a_death);
        /* Connections take some 20 ms to make, and must be hit both then and afterwards. */
        test_sleep(test_below(&random, (getenv("LULL_TRANSPORT") != NULL ? 50 : 5) * TEST_MS));
        kill_and_reap(count);
    }
    test_setenv("LULL_WAIT", NULL);
}

enum manner {
    ASLEEP,
    SPINNING,
    POLLING,
    POLLING_RARELY,
    IN_AN_EVENT_LOOP,
    ON_A_WORD,
    MANNERS
};

static enum manner manner;

static int poll_once(void)
{
    lull_engine *engine = lull_job_engine(job);
    int timeout_ms = 0;
    if (manner == ON_A_WORD) {
        return lull_fetch_add(job, my_rank, 0, 0, NULL, LULL_FOREVER);
    }
    if (manner == IN_AN_EVENT_LOOP) {
        int prepared = lull_engine_prepare(engine, &timeout_ms);
        poll(&(struct pollfd){.fd = lull_engine_fd(engine), .events = POLLIN}, 1, timeout_ms);
        int result = lull_engine_dispatch(engine);
        return prepared < 0 ? prepared : result;
    }
    if (manner == POLLING_RARELY) {
        test_sleep(10 * TEST_MS);
    }
    return lull_progress(engine);
}

/* Rank 1 stays out of lull, so rank 0 has to find out by itself, and no traffic helps it. */
static void wait_in_some_manner(int rank)
{
    test_setenv("LULL_WAIT", manner == SPINNING ? "spin" : NULL);
    join((lull_job_options){.segment_size = 8});
    atomic_fetch_add(&steps[READY], 1);
    test_await(&steps[DONE], rank != 0);
    int result = 0;
    while (result >= 0) {
        result = manner <= SPINNING ? wait_for_ever() : poll_once();
    }
    check_dead(result);
    atomic_store(&steps[DONE], 1);
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
}

static void a_death_reaches_every_manner_of_waiting(void **state)
{
    (void)state;
    victim = 2;
    for (manner = 0; manner < MANNERS; manner++) {
        start(3, wait_in_some_manner);
        test_sleep(5 * TEST_MS);
        kill_and_reap(3);
    }
}

static void outlive_the_parent(void *arg)
{
    (void)arg;
    CHECK(prctl(PR_SET_PDEATHSIG, 0) == 0);
    atomic_fetch_add(&steps[READY], 1);
    test_await(&steps[DONE], 1);
}

static void fork_and_wait(int rank)
{
    join((lull_job_options){0});
    if (rank == victim) {
        test_fork(outlive_the_parent, NULL);
    } else {
        atomic_fetch_add(&steps[READY], 1);
    }
    check_dead(wait_for_ever());
    atomic_store(&steps[DONE], 1);
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
}

static void a_child_does_not_hide_its_parents_death(void **state)
{
    (void)state;
    victim = 0;
    start(2, fork_and_wait);
    kill_and_reap(2);
}

static void rest_after_a_death(int rank)
{
    (void)rank;
    join((lull_job_options){0});
    CHECK(lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    atomic_fetch_add(&steps[READY], 1);
    check_dead(wait_for_ever());
    uint64_t before = lull_counter_read(LULL_COUNTER_SLEEPS);
    uint64_t start = lull_now();
    test_sleep(200 * TEST_MS);
    /* The thread naps between its failures, for longer and longer. */
    CHECK(lull_counter_read(LULL_COUNTER_SLEEPS) - before < (lull_now() - start) / (200 * TEST_US));
    CHECK(lull_counter_read(LULL_COUNTER_SPIN_NS) < 50 * TEST_MS);
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
}

static void nothing_spins_after_a_death(void **state)
{
    (void)state;
    victim = 1;
    start(2, rest_after_a_death);
    kill_and_reap(2);
}

static void wait_for_a_stopped_rank(int rank)
{
    join_for_traffic(0);
    atomic_fetch_add(&steps[READY], 1);
    if (rank == victim) {
        CHECK(raise(SIGSTOP) == 0);
    } else {
        CHECK(send_pattern(victim, 0, 50000, 0, LULL_FOREVER) == 0);
        CHECK(lull_job_barrier(job, lull_now() + 300 * TEST_MS) == -ETIMEDOUT);
        CHECK(lull_job_status(job, NULL) == 0);
        atomic_store(&steps[DONE], 1);
    }
    barrier();
    leave();
    CHECK(atomic_load(&received) == (rank == victim));
}

static void a_stopped_rank_is_not_dead(void **state)
{
    (void)state;
    int status = 0;
    victim = 1;
    start(2, wait_for_a_stopped_rank);
    CHECK(waitpid(ranks[victim], &status, WUNTRACED) == ranks[victim] && WIFSTOPPED(status));
    test_await(&steps[DONE], 1);
    CHECK(kill(ranks[victim], SIGCONT) == 0 && reap(2) == 0);
}

static enum {
    EXITING,
    LEAVING,
    ABORTING
} way_out;
static int abort_status;

static void *hold_standard_input(void *held)
{
    flockfile(stdin);
    atomic_store((atomic_uint *)held, 1);
    test_await(held, 2);
    return NULL;
}

static void abort_in_a_callback(void *arg)
{
    static atomic_uint held;
    CHECK(pthread_detach(test_thread_start(hold_standard_input, &held)) == 0);
    test_await(&held, 1);
    lull_job_abort(arg, abort_status);
}

static void go_alone(int rank)
{
    join((lull_job_options){0});
    atomic_fetch_add(&steps[READY], 1);
    test_await(&steps[READY], 3);
    if (rank != victim) {
        const char *words[] = {"without leaving", "without the others", "aborted"};
        int error = way_out == ABORTING ? -ECONNABORTED : -ECONNRESET;
        check_blamed(wait_for_ever(), error, words[way_out]);
        CHECK(lull_job_leave(job, LULL_FOREVER) == error);
    } else if (way_out == LEAVING) {
        CHECK(lull_job_leave(job, 0) == -ETIMEDOUT);
    } else if (way_out == ABORTING) {
        CHECK(lull_engine_post(lull_job_engine(job), abort_in_a_callback, job) == 0);
        wait_for_ever();
    } else {
        _exit(0);
    }
}

static void a_rank_that_goes_alone_fails_the_job(void **state)
{
    (void)state;
    const int statuses[][2] = {{0, 0}, {0, 0}, {42, 42}, {0, 1}, {256, 1}};
    for (unsigned index = 0; index < TEST_COUNT(statuses); index++) {
        way_out = index < ABORTING ? index : ABORTING;
        abort_status = statuses[index][0];
        victim = (int)index % 3;
        start(3, go_alone);
        int status = reap(3);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == statuses[index][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_death_reaches_every_manner_of_waiting),
        cmocka_unit_test(a_child_does_not_hide_its_parents_death),
        cmocka_unit_test(nothing_spins_after_a_death),
        cmocka_unit_test(a_stopped_rank_is_not_dead),
        cmocka_unit_test(a_rank_that_goes_alone_fails_the_job),
        cmocka_unit_test(every_survivor_names_a_rank_killed_at_a_random_moment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
