/* One thread starts an operation and makes no further call, so a sleeping thread must be woken. */
#include "job/failure/failure.h"

#include "job/fixture.h"

#include <errno.h>

static void count_done(lull_job *from, int status, void *count)
{
    CHECK(from == job && status == 0);
    atomic_fetch_add((atomic_uint *)count, 1);
}

static void ignore(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)message;
    (void)arg;
}

static void await_done(void *done, unsigned index)
{
    (void)index;
    progress_to(done, 1);
}

static void send_async(atomic_uint *done)
{
    CHECK(lull_send_async(job, 1, 0, NULL, 0, 0, count_done, done) == 0);
}

static void put_async(atomic_uint *done)
{
    CHECK(lull_put_async(job, 1, 0, "x", 1, count_done, done) == 0);
}

static void (*begin)(atomic_uint *done);

/* The other rank makes no lull call meanwhile, so that nothing else wakes the sleeping thread. */
static void begin_beside_a_sleeper(void)
{
    if (my_rank == 0) {
        atomic_uint done = 0;
        struct test_team *team = test_team_start(1, await_done, &done);
        test_team_await_sleep(team);
        begin(&done);
        test_team_join(team);
        atomic_store(shared_counters, 1);
    } else {
        test_await(shared_counters, 1);
    }
}

static void run_beside_a_sleeper(void (*call)(atomic_uint *done))
{
    begin = call;
    run_plan((struct plan){
        .ranks = 2, .run = begin_beside_a_sleeper, .handlers = {ignore}, .segment_size = 1});
}

static void a_sleeping_thread_completes_a_send(void **state)
{
    (void)state;
    run_beside_a_sleeper(send_async);
}

static void a_sleeping_thread_completes_a_put(void **state)
{
    (void)state;
    run_beside_a_sleeper(put_async);
}

static void await_failure(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    CHECK_ERROR(lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER), -EIO,
                "rank 0");
}

/* Fails the job from outside a pass, as a send does if it finds its network broken. */
static void fail_beside_sleepers(int rank)
{
    join((lull_job_options){0});
    struct test_team *team = test_team_start(3, await_failure, NULL);
    test_team_await_sleep(team);
    lull_job_fail(job, LULL_CAUSE_LOCAL_ERROR, rank, ENOMEM);
    test_team_join(team);
    CHECK_ERROR(lull_job_leave(job, LULL_FOREVER), -EIO, "rank 0");
}

static void a_failure_outside_a_pass_wakes_sleeping_threads(void **state)
{
    (void)state;
    run_ranks(1, fail_beside_sleepers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleeping_thread_completes_a_send),
        cmocka_unit_test(a_sleeping_thread_completes_a_put),
        cmocka_unit_test(a_failure_outside_a_pass_wakes_sleeping_threads),
    };
    return TEST_RUN_UNDER("sleep", tests);
}
