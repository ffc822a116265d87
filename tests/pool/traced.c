/* Runs a few known tasks for test_trace.py, which reads the trace that they leave. */
#include "fake_budget.h"

#include <string.h>

static lull_pool *pool;

static void run_inner(lull_task *task, void *arg)
{
    (void)task;
    (void)arg;
    compute(40 * TEST_MS);
}

static void run_outer(lull_task *task, void *arg)
{
    (void)arg;
    lull_task_report_memory(task, 4096);
    lull_task_report_memory(task, 100);
    compute(2 * TEST_MS);
    lull_task *inner = SUBMIT_WITH_HANDLE(pool, .run = run_inner, .kind = "inner");
    CHECK(lull_task_wait(inner, LULL_FOREVER) == 0);
    lull_task_release(inner);
}

int main(void)
{
    budget_allow(1);
    pool = CREATE_POOL(.max_workers = 1);
    struct latch latch = {0};
    atomic_uint count = 0;
    occupy(pool, &latch, 1);
    char name[] = "Map.\"get\"\n";
    SUBMIT(pool, .run = run_outer, .kind = "outer", .name = name, .priority = 7, .weight = 3);
    memset(name, 'x', sizeof name - 1);
    SUBMIT(pool, .run = run_count, .arg = &count, .kind = "last", .weight = 20);
    lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run_count, .arg = &count, .kind = "dropped");
    CHECK(lull_task_cancel(task) == 0);
    lull_task_release(task);
    task = SUBMIT_WITH_HANDLE(pool, .run = run_count, .arg = &count, .kind = "awaited");
    CHECK(lull_task_wait(task, LULL_FOREVER) == 0);
    lull_task_release(task);
    test_sleep(5 * TEST_MS);
    atomic_store(&latch.open, 1);
    CHECK(lull_pool_drain(pool, LULL_FOREVER) == 0);

    struct busy_task busy = {0};
    SUBMIT(pool, .run = run_busy, .arg = &busy, .kind = "paused");
    await_rounds(&busy);
    budget_allow_and_wait(0);
    await_counter(pool, LULL_POOL_PAUSES, 1);
    return lull_pool_destroy(pool);
}
