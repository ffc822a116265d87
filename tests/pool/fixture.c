/* Helpers that the pool's tests share. See fixture.h. */
#include "fixture.h"

#include "pool/lock.h"

#include <sched.h>
#include <time.h>

#define POLL_INTERVAL_NS (200 * TEST_US)

lull_pool *create_pool(lull_pool_options options)
{
    lull_pool *pool = NULL;
    CHECK(lull_pool_create(&options, &pool) == 0);
    return pool;
}

lull_task *submit_with_handle(lull_pool *pool, const lull_task_options *options)
{
    lull_task *task = NULL;
    CHECK(lull_pool_submit(pool, options, &task) == 0);
    return task;
}

void run_count(lull_task *task, void *count)
{
    (void)task;
    atomic_fetch_add((atomic_uint *)count, 1);
}

void run_latch(lull_task *task, void *latch)
{
    (void)task;
    struct latch *self = latch;
    atomic_fetch_add(&self->arrived, 1);
    while (atomic_load(&self->open) == 0) {
        test_sleep(TEST_MS);
    }
}

void occupy(lull_pool *pool, struct latch *latch, unsigned count)
{
    unsigned before = atomic_load(&latch->arrived);
    for (unsigned index = 0; index < count; index++) {
        SUBMIT(pool, .run = run_latch, .arg = latch);
    }
    test_await(&latch->arrived, before + count);
}

void start_and_give_up(lull_task *task, struct latch *latch)
{
    unsigned before = atomic_load(&latch->arrived);
    for (uint64_t timeout_ns = TEST_MS; atomic_load(&latch->arrived) == before; timeout_ns *= 3) {
        CHECK(lull_task_wait(task, lull_now() + timeout_ns) == -ETIMEDOUT);
    }
}

void hold_cooldown(lull_pool *pool)
{
    lull_pool_lock(pool);
    pool->cooldown = (struct lull_cooldown){.timeout_ns = DISTANT, .until = LULL_FOREVER};
    lull_pool_unlock(pool);
}

void poll_until_ended(lull_task *task, atomic_uint *timeouts)
{
    int result = 0;
    while ((result = lull_task_wait(task, lull_now() + 20 * TEST_US)) == -ETIMEDOUT) {
        atomic_fetch_add(timeouts, 1);
    }
    CHECK(result == 0);
    lull_task_release(task);
}

void check_timeout_rate(const atomic_uint *timeouts, unsigned pollers, uint64_t interval_ns)
{
    uint64_t start = lull_now();
    unsigned before = atomic_load(timeouts);
    test_sleep(100 * TEST_MS);
    unsigned count = atomic_load(timeouts) - before;
    /* Each poller may have been about to count a timeout from before the start. */
    CHECK(count <= (lull_now() - start) / interval_ns + pollers + 1);
}

void run_busy(lull_task *task, void *busy)
{
    struct busy_task *self = busy;
    do {
        atomic_fetch_add(&self->rounds, 1);
        compute(100 * TEST_US);
    } while (atomic_load(&self->done) == 0 && lull_task_checkpoint(task) == 0);
}

void await_rounds(struct busy_task *busy)
{
    test_await(&busy->rounds, atomic_load(&busy->rounds) + 3);
}

void await_counter(lull_pool *pool, lull_pool_counter counter, uint64_t minimum)
{
    while (lull_pool_counter_read(pool, counter) < minimum) {
        test_sleep(POLL_INTERVAL_NS);
    }
}

void await_counter_falls(lull_pool *pool, lull_pool_counter counter, uint64_t maximum)
{
    while (lull_pool_counter_read(pool, counter) > maximum) {
        test_sleep(POLL_INTERVAL_NS);
    }
}

void await_throttled(lull_pool *pool, bool throttled)
{
    while (lull_pool_is_throttled(pool) != throttled) {
        test_sleep(5 * TEST_MS);
    }
}

uint64_t thread_cpu_ns(void)
{
    struct timespec time;
    CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0);
    return (uint64_t)time.tv_sec * TEST_SECOND + (uint64_t)time.tv_nsec;
}

void compute(uint64_t ns)
{
    for (uint64_t end = thread_cpu_ns() + ns; thread_cpu_ns() < end;) {
        /*
         * Read the thread's CPU clock rarely, because each read is an extra chance for the
         * scheduler to preempt the thread.
         */
        for (uint64_t until = lull_now() + 20 * TEST_US; lull_now() < until;) {
        }
    }
}

int pin_to_one_cpu(void)
{
    int cpu = sched_getcpu();
    cpu_set_t *set = CPU_ALLOC((size_t)cpu + 1);
    size_t size = CPU_ALLOC_SIZE((size_t)cpu + 1);
    CHECK(set != NULL);
    CPU_ZERO_S(size, set);
    CPU_SET_S((size_t)cpu, size, set);
    CHECK(sched_setaffinity(0, size, set) == 0);
    CPU_FREE(set);
    return cpu;
}
