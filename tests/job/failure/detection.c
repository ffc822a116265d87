/* Ranks that die, stop, leave early or abort. The other ranks must detect which it was. */
#include "job/failure/victim.h"

#include <lull/counters.h>

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum wait_style {
    ASLEEP,
    SPINNING,
    POLLING,
    POLLING_RARELY,
    IN_AN_EVENT_LOOP,
    POLLING_A_WORD,
    FLUSHING,
    WAIT_STYLES
};

static enum wait_style wait_style;

static int poll_once(void)
{
    lull_engine *engine = lull_job_engine(job);
    int timeout_ms = 0;
    if (wait_style == POLLING_A_WORD) {
        return lull_fetch_add(job, my_rank, 0, 0, NULL, LULL_FOREVER);
    }
    if (wait_style == FLUSHING) {
        int result = lull_fetch_add_async(job, my_rank, 0, 0, NULL, NULL, NULL);
        return result < 0 ? result : lull_job_flush(job, LULL_FOREVER);
    }
    if (wait_style == IN_AN_EVENT_LOOP) {
        int prepared = lull_engine_prepare(engine, &timeout_ms);
        poll(&(struct pollfd){.fd = lull_engine_fd(engine), .events = POLLIN}, 1, timeout_ms);
        int result = lull_engine_dispatch(engine);
        return prepared < 0 ? prepared : result;
    }
    if (wait_style == POLLING_RARELY) {
        test_sleep(10 * TEST_MS);
    }
    return lull_progress(engine);
}

/* Rank 1 makes no lull call, so rank 0 has to detect the death by itself, without any traffic. */
static void wait_in_current_style(int rank)
{
    test_setenv("LULL_WAIT", wait_style == SPINNING ? "spin" : NULL);
    join((lull_job_options){.segment_size = 8});
    atomic_fetch_add(&shared_counters[READY], 1);
    test_await(&shared_counters[DONE], rank != 0);
    int result = 0;
    while (result >= 0) {
        result = wait_style <= SPINNING ? wait_for_ever() : poll_once();
    }
    check_dead(result);
    atomic_store(&shared_counters[DONE], 1);
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
}

static void every_style_of_waiting_detects_a_death(void **state)
{
    (void)state;
    victim = 2;
    for (wait_style = 0; wait_style < WAIT_STYLES; wait_style++) {
        start(3, wait_in_current_style);
        test_sleep(5 * TEST_MS);
        kill_and_reap(3);
    }
}

static void outlive_the_parent(void *arg)
{
    (void)arg;
    CHECK(prctl(PR_SET_PDEATHSIG, 0) == 0);
    atomic_fetch_add(&shared_counters[READY], 1);
    test_await(&shared_counters[DONE], 1);
}

static void fork_and_wait(int rank)
{
    join((lull_job_options){0});
    if (rank == victim) {
        test_fork(outlive_the_parent, NULL);
    } else {
        atomic_fetch_add(&shared_counters[READY], 1);
    }
    check_dead(wait_for_ever());
    atomic_store(&shared_counters[DONE], 1);
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
}

static void a_child_does_not_hide_its_parents_death(void **state)
{
    (void)state;
    victim = 0;
    start(2, fork_and_wait);
    kill_and_reap(2);
}

static void idle_after_a_death(int rank)
{
    (void)rank;
    join((lull_job_options){0});
    CHECK(lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    atomic_fetch_add(&shared_counters[READY], 1);
    check_dead(wait_for_ever());
    uint64_t before = lull_counter_read(LULL_COUNTER_SLEEPS);
    uint64_t start = lull_now();
    clock_t used = clock();
    test_sleep(200 * TEST_MS);
    /* The progress thread sleeps between its failed passes, with a growing backoff. */
    CHECK(lull_counter_read(LULL_COUNTER_SLEEPS) - before < (lull_now() - start) / (200 * TEST_US));
    /* This uses CPU time, because the spin counter includes time for which a spin is preempted. */
    CHECK(clock() - used < CLOCKS_PER_SEC / 20);
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNRESET);
}

static void nothing_spins_after_a_death(void **state)
{
    (void)state;
    victim = 1;
    start(2, idle_after_a_death);
    kill_and_reap(2);
}

static void wait_for_a_stopped_rank(int rank)
{
    static const lull_handler_fn handlers[] = {check_pattern};
    join((lull_job_options){.handlers = handlers, .handler_count = 1, .arg = &received});
    atomic_fetch_add(&shared_counters[READY], 1);
    if (rank == victim) {
        CHECK(raise(SIGSTOP) == 0);
    } else {
        CHECK(send_pattern(victim, 0, 50000, 0, LULL_FOREVER) == 0);
        CHECK(lull_job_barrier(job, lull_now() + 300 * TEST_MS) == -ETIMEDOUT);
        CHECK(lull_job_status(job, NULL) == 0);
        atomic_store(&shared_counters[DONE], 1);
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
    test_await(&shared_counters[DONE], 1);
    CHECK(kill(ranks[victim], SIGCONT) == 0 && reap(2) == 0);
}

static enum {
    EXITING,
    LEAVING,
    ABORTING
} exit_kind;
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

static void exit_alone(int rank)
{
    join((lull_job_options){0});
    atomic_fetch_add(&shared_counters[READY], 1);
    test_await(&shared_counters[READY], 3);
    if (rank != victim) {
        const char *words[] = {"without leaving", "without the others", "aborted"};
        int error = exit_kind == ABORTING ? -ECONNABORTED : -ECONNRESET;
        check_blamed(wait_for_ever(), error, words[exit_kind]);
        CHECK(lull_job_leave(job, LULL_FOREVER) == error);
    } else if (exit_kind == LEAVING) {
        CHECK(lull_job_leave(job, 0) == -ETIMEDOUT);
    } else if (exit_kind == ABORTING) {
        CHECK(lull_engine_post(lull_job_engine(job), abort_in_a_callback, job) == 0);
        wait_for_ever();
    } else {
        _exit(0);
    }
}

static void a_rank_that_exits_alone_fails_the_job(void **state)
{
    (void)state;
    const int statuses[][2] = {{0, 0}, {0, 0}, {42, 42}, {0, 1}, {256, 1}};
    for (unsigned index = 0; index < TEST_COUNT(statuses); index++) {
        exit_kind = index < ABORTING ? index : ABORTING;
        abort_status = statuses[index][0];
        victim = (int)index % 3;
        start(3, exit_alone);
        int status = reap(3);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == statuses[index][1]);
    }
}

static void abort_with_no_free_descriptor(int rank)
{
    join((lull_job_options){0});
    atomic_fetch_add(&shared_counters[READY], 1);
    test_await(&shared_counters[READY], 3);
    if (rank == victim) {
        struct rlimit limit;
        CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
        limit.rlim_cur = 256;
        CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
        while (dup(STDERR_FILENO) >= 0) {
        }
        CHECK(errno == EMFILE);
        lull_job_abort(job, 42);
    }
    check_blamed(wait_for_ever(), -ECONNABORTED, "status 42");
    CHECK(lull_job_leave(job, LULL_FOREVER) == -ECONNABORTED);
}

static void a_rank_with_no_free_descriptor_still_announces_its_abort(void **state)
{
    (void)state;
    victim = 1;
    start(3, abort_with_no_free_descriptor);
    int status = reap(3);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_style_of_waiting_detects_a_death),
        cmocka_unit_test(a_child_does_not_hide_its_parents_death),
        cmocka_unit_test(nothing_spins_after_a_death),
        cmocka_unit_test(a_stopped_rank_is_not_dead),
        cmocka_unit_test(a_rank_that_exits_alone_fails_the_job),
        cmocka_unit_test(a_rank_with_no_free_descriptor_still_announces_its_abort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
