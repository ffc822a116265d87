/* The pool: each task is run or cancelled exactly once, by workers that are a world's mutators. */
#include "torture/part.h"

#include <errno.h>

enum {
    STEPS = 15,
    MOST_BURST = 6,
    MOST_WORKERS = 3,
    MOST_TASKS = 2 * STEPS * MOST_BURST
};

static struct round {
    lull_pool *pool;
    atomic_uint numbered;
    atomic_uint accepted;
    atomic_uint ended;
    atomic_uint hooked; /* workers between their first hook and their last */
    struct chore {
        uint64_t random;
        bool has_child;
        atomic_uint runs;
        atomic_uint cancels;
    } chores[MOST_TASKS];
} now;

static lull_pool *lasting;
static _Thread_local struct actor *own_actor;

static void on_start(unsigned worker, void *unused)
{
    (void)unused;
    atomic_fetch_add(&now.hooked, 1);
    own_actor = actor_attach(test_seed(worker));
}

static void on_stop(unsigned worker, void *unused)
{
    (void)worker;
    (void)unused;
    actor_detach(own_actor);
    atomic_fetch_sub(&now.hooked, 1);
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

static struct chore *submit(uint64_t *random, bool may_have_child, lull_task **out);

static void end_chore(struct chore *chore, atomic_uint *count)
{
    atomic_fetch_add(count, 1);
    CHECK(atomic_load(&chore->runs) + atomic_load(&chore->cancels) == 1);
    atomic_fetch_add(&now.ended, 1);
}

static void run_chore(lull_task *task, void *arg)
{
    struct chore *chore = arg;
    atomic_fetch_add(&board->tasks, 1);
    for (unsigned turns = between(&chore->random, 0, 3); turns > 0; turns--) {
        if (own_actor != NULL) {
            actor_move(own_actor);
        }
        test_random_pause(&chore->random);
        int result = lull_task_checkpoint(task);
        CHECK(result == 0 || result == -ECANCELED);
    }
    lull_task *child = NULL;
    if (chore->has_child && submit(&chore->random, false, &child) != NULL) {
        int result = one_in(&chore->random, 2) ? lull_task_wait(child, LULL_FOREVER) : 0;
        CHECK(result == 0 || result == -ECANCELED);
        lull_task_release(child);
    }
    end_chore(chore, &chore->runs);
}

static void cancel_chore(lull_task *task, void *arg)
{
    (void)task;
    struct chore *chore = arg;
    end_chore(chore, &chore->cancels);
}

static struct chore *submit(uint64_t *random, bool may_have_child, lull_task **out)
{
    struct chore *chore = &now.chores[atomic_fetch_add(&now.numbered, 1)];
    chore->random = test_random(random);
    chore->has_child = may_have_child && one_in(random, 4);
    lull_task_options options = {.size = sizeof options,
                                 .run = run_chore,
                                 .cancelled = cancel_chore,
                                 .arg = chore,
                                 .kind = "chore",
                                 .priority = (int)test_below(random, 3)};
    int result = lull_pool_submit(now.pool, &options, out);
    CHECK(result == 0 || result == -EAGAIN || result == -ESHUTDOWN);
    atomic_fetch_add(&now.accepted, result == 0);
    return result == 0 ? chore : NULL;
}

static void meddle(lull_task *task, struct chore *chore, uint64_t *random)
{
    uint64_t choice = test_below(random, 6);
    if (choice == 0) {
        int result = lull_task_cancel(task);
        CHECK((result == 0) == (atomic_load(&chore->cancels) == 1));
    } else if (choice == 1) {
        int result = lull_task_wait(task, one_in(random, 2) ? lull_now() + TEST_MS : LULL_FOREVER);
        CHECK(result == -ETIMEDOUT || (result == 0 && atomic_load(&chore->runs) == 1));
    } else if (choice == 2) {
        int result = lull_task_set_priority(task, (int)test_below(random, 3));
        CHECK(result == 0 || result == -EALREADY);
    }
}

static void submit_a_burst(uint64_t *random)
{
    for (unsigned burst = between(random, 1, MOST_BURST); burst > 0; burst--) {
        lull_task *task = NULL;
        struct chore *chore = submit(random, true, &task);
        if (chore == NULL) {
            CHECK(lull_pool_wait_for_room(now.pool, LULL_FOREVER) == 0);
        } else {
            test_random_pause(random);
            meddle(task, chore, random);
            lull_task_release(task);
        }
    }
}

void pool_open(void)
{
    lull_pool_options options = {.size = sizeof options,
                                 .max_workers = MOST_WORKERS,
                                 .queue_capacity = 8,
                                 .idle_ns = 10 * TEST_MS};
    CHECK(lull_pool_create(&options, &lasting) == 0);
}

void pool_close(void)
{
    CHECK(lull_pool_destroy(lasting) == 0);
}

static lull_pool *create_pool(uint64_t *random)
{
    lull_pool_options options = {.size = sizeof options,
                                 .max_workers = between(random, 1, MOST_WORKERS),
                                 .share_percent = one_in(random, 2) ? 100 : between(random, 1, 50),
                                 .queue_capacity = between(random, 2, 16),
                                 .idle_ns = one_in(random, 2) ? LULL_FOREVER : 200 * TEST_US};
    const int signal = WORLD_SIGNAL;
    /* TSan holds back a signal while its thread waits for a mutex or a futex, as workers do. */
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
    now = (struct round){.pool =
                             lasting != NULL && one_in(random, 2) ? lasting : create_pool(random)};
    for (unsigned step = 1; step < STEPS; step++) {
        submit_a_burst(random);
        if (one_in(random, 2)) {
            CHECK(lull_pool_drain(now.pool, LULL_FOREVER) == 0);
            CHECK(atomic_load(&now.ended) == atomic_load(&now.accepted));
        } else {
            await_count(&now.ended, atomic_load(&now.accepted), NULL);
        }
    }
    submit_a_burst(random);
    if (now.pool == lasting) {
        CHECK(lull_pool_drain(lasting, LULL_FOREVER) == 0);
        /* Every worker retires, so none is counted as growth. */
        CHECK(lull_poll_until(has_no_workers, lasting, LULL_FOREVER) == 0);
    } else {
        CHECK(lull_pool_destroy(now.pool) == 0);
    }
    CHECK(now.ended == now.accepted && now.hooked == 0);
}
