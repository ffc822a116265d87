/*
 * Tortures the pool. Each task must be run or cancelled exactly once, by workers that may also be
 * mutators of a world.
 */
#include "torture/part.h"

#include <errno.h>

enum {
    STEPS = 15,
    MAX_BURST = 6,
    MAX_WORKERS = 3,
    MAX_TASKS = 2 * STEPS * MAX_BURST
};

static struct round {
    lull_pool *pool;
    atomic_uint numbered;
    atomic_uint accepted;
    atomic_uint ended;
    atomic_uint attached_workers; /* workers between on_start() and on_stop() */
    struct work_item {
        uint64_t random;
        bool has_child;
        atomic_uint runs;
        atomic_uint cancels;
    } work_items[MAX_TASKS];
} current;

static lull_pool *persistent;
static _Thread_local struct actor *own_actor;

static void on_start(unsigned worker, void *unused)
{
    (void)unused;
    atomic_fetch_add(&current.attached_workers, 1);
    own_actor = actor_attach(test_seed(worker));
}

static void on_stop(unsigned worker, void *unused)
{
    (void)worker;
    (void)unused;
    actor_detach(own_actor);
    atomic_fetch_sub(&current.attached_workers, 1);
}

static void on_pause(unsigned worker, void *unused)
{
    (void)worker;
    (void)unused;
    lull_native_enter(actor_mutator(own_actor));
}

static void on_resume(unsigned worker, void *unused)
{
    (void)worker;
    (void)unused;
    lull_native_leave(actor_mutator(own_actor));
}

static struct work_item *submit(uint64_t *random, bool may_have_child, lull_task **out);

static void end_work_item(struct work_item *item, atomic_uint *count)
{
    atomic_fetch_add(count, 1);
    CHECK(atomic_load(&item->runs) + atomic_load(&item->cancels) == 1);
    atomic_fetch_add(&current.ended, 1);
}

static void run_work_item(lull_task *task, void *arg)
{
    struct work_item *item = arg;
    atomic_fetch_add(&shared_state->tasks, 1);
    for (unsigned iterations = between(&item->random, 0, 3); iterations > 0; iterations--) {
        if (own_actor != NULL) {
            actor_move(own_actor);
        }
        test_random_pause(&item->random);
        int result = lull_task_checkpoint(task);
        CHECK(result == 0 || result == -ECANCELED);
    }
    lull_task *child = NULL;
    if (item->has_child && submit(&item->random, false, &child) != NULL) {
        int result = one_in(&item->random, 2) ? lull_task_wait(child, LULL_FOREVER) : 0;
        CHECK(result == 0 || result == -ECANCELED);
        lull_task_release(child);
    }
    end_work_item(item, &item->runs);
}

static void cancel_work_item(lull_task *task, void *arg)
{
    (void)task;
    struct work_item *item = arg;
    end_work_item(item, &item->cancels);
}

static struct work_item *submit(uint64_t *random, bool may_have_child, lull_task **out)
{
    struct work_item *item = &current.work_items[atomic_fetch_add(&current.numbered, 1)];
    item->random = test_random(random);
    item->has_child = may_have_child && one_in(random, 4);
    lull_task_options options = {.size = sizeof options,
                                 .run = run_work_item,
                                 .cancelled = cancel_work_item,
                                 .arg = item,
                                 .kind = "item",
                                 .priority = (int)test_below(random, 3)};
    int result = lull_pool_submit(current.pool, &options, out);
    CHECK(result == 0 || result == -EAGAIN || result == -ESHUTDOWN);
    atomic_fetch_add(&current.accepted, result == 0);
    return result == 0 ? item : NULL;
}

static void disturb_task(lull_task *task, struct work_item *item, uint64_t *random)
{
    uint64_t choice = test_below(random, 6);
    if (choice == 0) {
        int result = lull_task_cancel(task);
        CHECK((result == 0) == (atomic_load(&item->cancels) == 1));
    } else if (choice == 1) {
        int result = lull_task_wait(task, one_in(random, 2) ? lull_now() + TEST_MS : LULL_FOREVER);
        CHECK(result == -ETIMEDOUT || (result == 0 && atomic_load(&item->runs) == 1));
    } else if (choice == 2) {
        int result = lull_task_set_priority(task, (int)test_below(random, 3));
        CHECK(result == 0 || result == -EALREADY);
    }
}

static void submit_a_burst(uint64_t *random)
{
    for (unsigned burst = between(random, 1, MAX_BURST); burst > 0; burst--) {
        lull_task *task = NULL;
        struct work_item *item = submit(random, true, &task);
        if (item == NULL) {
            CHECK(lull_pool_wait_for_room(current.pool, LULL_FOREVER) == 0);
        } else {
            test_random_pause(random);
            disturb_task(task, item, random);
            lull_task_release(task);
        }
    }
}

void pool_open(void)
{
    lull_pool_options options = {.size = sizeof options,
                                 .max_workers = MAX_WORKERS,
                                 .queue_capacity = 8,
                                 .idle_ns = 10 * TEST_MS};
    CHECK(lull_pool_create(&options, &persistent) == 0);
}

void pool_close(void)
{
    CHECK(lull_pool_destroy(persistent) == 0);
}

static lull_pool *create_pool(uint64_t *random)
{
    lull_pool_options options = {.size = sizeof options,
                                 .max_workers = between(random, 1, MAX_WORKERS),
                                 .share_percent = one_in(random, 2) ? 100 : between(random, 1, 50),
                                 .queue_capacity = between(random, 2, 16),
                                 .idle_ns = one_in(random, 2) ? LULL_FOREVER : 200 * TEST_US};
    const int signal = WORLD_SIGNAL;
    /* TSan defers a signal while its thread waits for a mutex or a futex, as workers do. */
    if (one_in(random, 2) && !TEST_UNDER_TSAN) {
        options.signals = &signal;
        options.signal_count = 1;
        options.on_start = on_start;
        options.on_stop = on_stop;
        options.on_pause = on_pause;
        options.on_resume = on_resume;
    }
    lull_pool *pool = NULL;
    CHECK(lull_pool_create(&options, &pool) == 0);
    return pool;
}

static bool has_no_workers(void *pool)
{
    return lull_pool_counter_read(pool, LULL_POOL_WORKERS) == 0;
}

void pool_round(uint64_t *random)
{
    current = (struct round){.pool = persistent != NULL && one_in(random, 2) ? persistent
                                                                             : create_pool(random)};
    for (unsigned step = 1; step < STEPS; step++) {
        submit_a_burst(random);
        if (one_in(random, 2)) {
            CHECK(lull_pool_drain(current.pool, LULL_FOREVER) == 0);
            CHECK(atomic_load(&current.ended) == atomic_load(&current.accepted));
        } else {
            await_count(&current.ended, atomic_load(&current.accepted), NULL);
        }
    }
    submit_a_burst(random);
    if (current.pool == persistent) {
        CHECK(lull_pool_drain(persistent, LULL_FOREVER) == 0);
        /* Wait until every worker has exited, so that none is counted as growth. */
        CHECK(lull_poll_until(has_no_workers, persistent, LULL_FOREVER) == 0);
    } else {
        CHECK(lull_pool_destroy(current.pool) == 0);
    }
    CHECK(current.ended == current.accepted && current.attached_workers == 0);
}
