/* Random operations from several threads, and the race between a submitter and an idling worker. */
#include "fixture.h"
#include "pool/throttle.h"

#include <stdlib.h>

enum {
    CLIENTS = 3,
    OPERATIONS = 300,
    HANDLES = 8,
    MAX_TASKS = 4 * CLIENTS * OPERATIONS
};

struct outcome {
    struct round *round;
    uint64_t random;
    /* Not atomic, so that ThreadSanitizer checks that the pool orders the accesses. */
    bool is_accepted;
    unsigned ran;
    unsigned cancelled;
};

struct round {
    lull_pool *pool;
    uint64_t seed;
    atomic_uint issued;
    atomic_uint submitters_done;
    struct outcome outcomes[MAX_TASKS];
};

struct handle {
    lull_task *task;
    struct outcome *outcome;
};

static void run_task(lull_task *task, void *arg);

static void cancel_task(lull_task *task, void *arg)
{
    (void)task;
    ((struct outcome *)arg)->cancelled++;
}

static struct handle submit(struct round *round, uint64_t *random, bool holds)
{
    struct handle handle = {0};
    unsigned number = atomic_fetch_add_explicit(&round->issued, 1, memory_order_relaxed);
    if (number < MAX_TASKS) {
        handle.outcome = &round->outcomes[number];
        handle.outcome->round = round;
        handle.outcome->random = test_random(random) | 1;
        int result = lull_pool_submit(
            round->pool,
            TASK(.run = run_task, .cancelled = cancel_task, .arg = handle.outcome,
                 .priority = (int)test_below(random, 3), .weight = (unsigned)test_below(random, 4)),
            holds ? &handle.task : NULL);
        CHECK(result == 0 || result == -EAGAIN || result == -ESHUTDOWN);
        handle.outcome->is_accepted = result == 0;
    }
    return handle;
}

static void use(const struct handle *handle, uint64_t *random)
{
    const uint64_t deadlines[] = {0, lull_now() + test_below(random, 100 * TEST_US), DISTANT,
                                  LULL_FOREVER};
    uint64_t choice = test_below(random, TEST_COUNT(deadlines) + 2);
    if (choice < TEST_COUNT(deadlines)) {
        int result = lull_task_wait(handle->task, deadlines[choice]);
        CHECK(result == -ETIMEDOUT ? deadlines[choice] < DISTANT
                                   : handle->outcome->ran == (result == 0) &&
                                         handle->outcome->cancelled == (result == -ECANCELED));
    } else if (choice == TEST_COUNT(deadlines)) {
        CHECK(lull_task_cancel(handle->task) != 0 || handle->outcome->cancelled == 1);
    } else {
        lull_task_set_priority(handle->task, (int)test_below(random, 5));
    }
}

static void run_task(lull_task *task, void *arg)
{
    struct outcome *outcome = arg;
    test_random_pause(&outcome->random);
    lull_task_checkpoint(task);
    if (test_below(&outcome->random, 3) == 0) {
        struct handle child =
            submit(outcome->round, &outcome->random, test_below(&outcome->random, 2));
        if (child.task != NULL) {
            use(&child, &outcome->random);
            lull_task_release(child.task);
        }
        lull_task_checkpoint(task);
    }
    outcome->ran++;
}

static void run_client(void *arg, unsigned index)
{
    struct round *round = arg;
    uint64_t random = test_seed(round->seed * CLIENTS + index);
    struct handle handles[HANDLES] = {0};
    for (unsigned count = 0; count < OPERATIONS; count++) {
        struct handle *handle = &handles[test_below(&random, HANDLES)];
        uint64_t choice = test_below(&random, 32);
        if (choice == 0) {
            lull_pool_drain(round->pool, lull_now() + TEST_MS);
        } else if (choice == 1) {
            CHECK(lull_pool_wait_for_room(round->pool, LULL_FOREVER) == 0);
        } else if (choice < 16 && handle->task != NULL) {
            use(handle, &random);
        } else {
            lull_task_release(handle->task);
            *handle = submit(round, &random, choice % 4 != 0);
        }
        test_random_pause(&random);
    }
    atomic_fetch_add(&round->submitters_done, 1);
    /* These race with the pool's destruction. */
    for (unsigned slot = 0; slot < HANDLES; slot++) {
        if (handles[slot].task != NULL) {
            use(&handles[slot], &random);
            lull_task_release(handles[slot].task);
        }
    }
}

/* Changes the throttle far more often than samples could, to hit every step of the protocols. */
static void vary_throttle(struct round *round, uint64_t *random)
{
    while (atomic_load(&round->submitters_done) < CLIENTS) {
        lull_pool_lock(round->pool);
        lull_throttle_set_allowed(round->pool, (unsigned)test_below(random, 3));
        lull_pool_unlock(round->pool);
        test_sleep(test_below(random, 300 * TEST_US));
    }
}

static void run_round(uint64_t seed)
{
    uint64_t random = test_seed(~seed);
    struct round *round = test_allocate(sizeof *round);
    round->seed = seed;
    round->pool = CREATE_POOL(.max_workers = (unsigned)test_below(&random, 5),
                              .queue_capacity = (size_t)1 << test_below(&random, 10),
                              .worker_weight = 1 + test_below(&random, 6),
                              .idle_ns = test_below(&random, 2) * 20 * TEST_US,
                              .flags = seed % 2 == 0 ? LULL_POOL_WORKERS_ONLY : 0);
    struct test_team *team = test_team_start(CLIENTS, run_client, round);
    vary_throttle(round, &random);
    if (seed % 3 == 0) {
        assert_int_equal(lull_pool_drain(round->pool, LULL_FOREVER), 0);
        assert_int_equal(lull_pool_counter_read(round->pool, LULL_POOL_SUBMITTED),
                         lull_pool_counter_read(round->pool, LULL_POOL_COMPLETED) +
                             lull_pool_counter_read(round->pool, LULL_POOL_CANCELLED));
    }
    assert_int_equal(lull_pool_destroy(round->pool), 0);
    test_team_join(team);
    for (const struct outcome *outcome = round->outcomes; outcome != round->outcomes + MAX_TASKS;
         outcome++) {
        assert_int_equal(outcome->ran + outcome->cancelled, outcome->is_accepted);
    }
    free(round);
}

static void each_task_is_run_or_cancelled_exactly_once(void **state)
{
    (void)state;
    for (struct test_budget budget = test_budget(TEST_SECOND); test_budget_left(&budget);) {
        run_round(budget.rounds);
    }
}

/*
 * This inspects the pool's state after each submit, because the supervisor also dispatches, which
 * would hide a worker that became idle with a task queued.
 */
static void a_lone_task_always_finds_a_worker(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    for (unsigned workers = 1; workers <= 2; workers++) {
        lull_pool *pool = CREATE_POOL(.max_workers = workers, .share_percent = 100);
        atomic_uint count = 0;
        unsigned submitted = 0;
        for (struct test_budget budget = test_budget(TEST_SECOND / 4); test_budget_left(&budget);) {
            SUBMIT(pool, .run = run_count, .arg = &count);
            lull_pool_lock(pool);
            CHECK(pool->active != 0 || pool->completed == submitted + 1);
            lull_pool_unlock(pool);
            test_await(&count, ++submitted);
            test_random_pause(&random);
        }
        assert_int_equal(lull_pool_destroy(pool), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_is_run_or_cancelled_exactly_once),
        cmocka_unit_test(a_lone_task_always_finds_a_worker),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
