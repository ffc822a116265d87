/* Everything at once, from several threads: each accepted task is run or cancelled exactly once. */
#include "fixture.h"
#include "pool/pool.h"

#include <stdlib.h>

enum {
    CLIENTS = 3,
    OPERATIONS = 300,
    HANDLES = 8,
    MOST_TICKETS = 4 * CLIENTS * OPERATIONS
};

struct ticket {
    struct round *round;
    uint64_t random;
    /* Plain, so that the sanitizer checks what orders them. */
    bool is_accepted;
    unsigned ran;
    unsigned cancelled;
};

struct round {
    lull_pool *pool;
    uint64_t seed;
    atomic_uint issued;
    atomic_uint submitters_done;
    struct ticket tickets[MOST_TICKETS];
};

struct held {
    lull_task *task;
    struct ticket *ticket;
};

static void run_ticket(lull_task *task, void *arg);

static void cancel_ticket(lull_task *task, void *arg)
{
    (void)task;
    ((struct ticket *)arg)->cancelled++;
}

static struct held submit(struct round *round, uint64_t *random, bool holds)
{
    struct held held = {0};
    unsigned number = atomic_fetch_add_explicit(&round->issued, 1, memory_order_relaxed);
    if (number < MOST_TICKETS) {
        held.ticket = &round->tickets[number];
        held.ticket->round = round;
        held.ticket->random = test_random(random) | 1;
        int result = lull_pool_submit(
            round->pool,
            TASK(.run = run_ticket, .cancelled = cancel_ticket, .arg = held.ticket,
                 .priority = (int)test_below(random, 3), .weight = (unsigned)test_below(random, 4)),
            holds ? &held.task : NULL);
        CHECK(result == 0 || result == -EAGAIN || result == -ESHUTDOWN);
        held.ticket->is_accepted = result == 0;
    }
    return held;
}

static void use(const struct held *held, uint64_t *random)
{
    const uint64_t deadlines[] = {0, lull_now() + test_below(random, 100 * TEST_US), DISTANT,
                                  LULL_FOREVER};
    uint64_t choice = test_below(random, TEST_COUNT(deadlines) + 2);
    if (choice < TEST_COUNT(deadlines)) {
        int result = lull_task_wait(held->task, deadlines[choice]);
        CHECK(result == -ETIMEDOUT ? deadlines[choice] < DISTANT
                                   : held->ticket->ran == (result == 0) &&
                                         held->ticket->cancelled == (result == -ECANCELED));
    } else if (choice == TEST_COUNT(deadlines)) {
        CHECK(lull_task_cancel(held->task) != 0 || held->ticket->cancelled == 1);
    } else {
        lull_task_set_priority(held->task, (int)test_below(random, 5));
    }
}

static void run_ticket(lull_task *task, void *arg)
{
    struct ticket *ticket = arg;
    test_random_pause(&ticket->random);
    lull_task_checkpoint(task);
    if (test_below(&ticket->random, 3) == 0) {
        struct held child = submit(ticket->round, &ticket->random, test_below(&ticket->random, 2));
        if (child.task != NULL) {
            use(&child, &ticket->random);
            lull_task_release(child.task);
        }
        lull_task_checkpoint(task);
    }
    ticket->ran++;
}

static void run_client(void *arg, unsigned index)
{
    struct round *round = arg;
    uint64_t random = test_seed(round->seed * CLIENTS + index);
    struct held handles[HANDLES] = {0};
    for (unsigned count = 0; count < OPERATIONS; count++) {
        struct held *held = &handles[test_below(&random, HANDLES)];
        uint64_t choice = test_below(&random, 32);
        if (choice == 0) {
            lull_pool_drain(round->pool, lull_now() + TEST_MS);
        } else if (choice == 1) {
            CHECK(lull_pool_wait_for_room(round->pool, LULL_FOREVER) == 0);
        } else if (choice < 16 && held->task != NULL) {
            use(held, &random);
        } else {
            lull_task_release(held->task);
            *held = submit(round, &random, choice % 4 != 0);
        }
        test_random_pause(&random);
    }
    atomic_fetch_add(&round->submitters_done, 1);
    /* These race with the pool's destruction. */
    for (unsigned place = 0; place < HANDLES; place++) {
        if (handles[place].task != NULL) {
            use(&handles[place], &random);
            lull_task_release(handles[place].task);
        }
    }
}

/* Throttles far more often than samples could, at every step of the protocols. */
static void shake_gate(struct round *round, uint64_t *random)
{
    while (atomic_load(&round->submitters_done) < CLIENTS) {
        lull_pool_lock(round->pool);
        lull_gate_set(round->pool, (unsigned)test_below(random, 3));
        lull_pool_unlock(round->pool);
        test_sleep(test_below(random, 300 * TEST_US));
    }
}

static void play_round(uint64_t seed)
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
    shake_gate(round, &random);
    if (seed % 3 == 0) {
        assert_int_equal(lull_pool_drain(round->pool, LULL_FOREVER), 0);
        assert_int_equal(lull_pool_counter_read(round->pool, LULL_POOL_SUBMITTED),
                         lull_pool_counter_read(round->pool, LULL_POOL_COMPLETED) +
                             lull_pool_counter_read(round->pool, LULL_POOL_CANCELLED));
    }
    assert_int_equal(lull_pool_destroy(round->pool), 0);
    test_team_join(team);
    for (const struct ticket *ticket = round->tickets; ticket != round->tickets + MOST_TICKETS;
         ticket++) {
        assert_int_equal(ticket->ran + ticket->cancelled, ticket->is_accepted);
    }
    free(round);
}

static void nothing_is_lost_or_doubled(void **state)
{
    (void)state;
    for (struct test_budget budget = test_budget(TEST_SECOND); test_budget_left(&budget);) {
        play_round(budget.rounds);
    }
}

/* The supervisor dispatches too, which would cover for a worker that went to sleep on a task. */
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
            CHECK(pool->awake != 0 || pool->completed == submitted + 1);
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
        cmocka_unit_test(nothing_is_lost_or_doubled),
        cmocka_unit_test(a_lone_task_always_finds_a_worker),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
