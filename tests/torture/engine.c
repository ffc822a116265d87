/*
 * Tortures the engine. Its waiters must handle each item, timer, descriptor and posted call exactly
 * once, and no callback may run after its release.
 */
#include "engine/queue.h"
#include "torture/part.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STEPS = 40,
    QUEUES = 3,
    MAX_WAITERS = 3,
    MAX_BURST = 5
};

static struct round {
    uint64_t seed;
    struct queue queues[QUEUES];
    unsigned char handlings[QUEUES][STEPS * MAX_BURST];
    atomic_uint tokens; /* each makes one waiter leave the engine and come back */
    atomic_uint returns;
    atomic_uint posted;
    atomic_uint stop;
    bool has_thread;
    bool has_loop;
    unsigned waiters;
} current;

static lull_engine *persistent;

static void record_item(void *handlings, unsigned item)
{
    CHECK(((unsigned char *)handlings)[item]++ == 0);
}

static void add_queue(unsigned index, uint64_t *random)
{
    static const unsigned modes[] = {0, 0, LULL_SOURCE_SERIALIZED, LULL_SOURCE_EXCLUSIVE,
                                     LULL_SOURCE_UNSERIALIZED | LULL_SOURCE_THREAD_SAFE};
    struct queue *queue = &current.queues[index];
    /*
     * Queues that cannot signal are rare, because one makes the waiters poll and so hides lost
     * wake-ups.
     */
    unsigned last_kind = one_in(random, 16) ? QUEUE_KINDS - 1 : QUEUE_NOTIFIED;
    *queue = (struct queue){.kind = (enum queue_kind)between(random, 0, last_kind),
                            .flags = modes[test_below(random, TEST_COUNT(modes))],
                            .has_pending = one_in(random, 2),
                            .unlocks_early = one_in(random, 4),
                            .handle = record_item,
                            .arg = current.handlings[index]};
    queue->flags |= one_in(random, 4) ? LULL_SOURCE_LOW_PRIORITY : 0;
    for (size_t item = 0; item < sizeof current.handlings[index]; item++) {
        current.handlings[index][item] = 0;
    }
    queue_add(queue);
}

static bool take_token_or_stop(void *is_stopping)
{
    *(bool *)is_stopping = test_is_set(&current.stop);
    return *(bool *)is_stopping || test_take_one(&current.tokens);
}

static void wait_in_engine(uint64_t *random)
{
    for (bool is_stopping = false; !is_stopping;) {
        int result =
            lull_progress_until(engine, take_token_or_stop, &is_stopping, some_deadline(random));
        CHECK(result == 0 || result == -ETIMEDOUT);
        if (result == 0) {
            count_call(&current.returns);
        }
        CHECK(!one_in(random, 4) || lull_progress(engine) >= 0);
        test_random_pause(random);
    }
}

static void run_external_loop(void)
{
    while (!test_is_set(&current.stop)) {
        int timeout_ms = 0;
        CHECK(lull_engine_prepare(engine, &timeout_ms) == 0);
        if (!test_is_set(&current.stop)) {
            struct pollfd watched = {.fd = lull_engine_fd(engine), .events = POLLIN};
            CHECK(poll(&watched, 1, timeout_ms) >= 0 || errno == EINTR);
        }
        CHECK(lull_engine_dispatch(engine) >= 0);
    }
}

static void serve(void *unused, unsigned index)
{
    (void)unused;
    uint64_t random = current.seed + index;
    if (index < current.waiters) {
        wait_in_engine(&random);
    } else {
        run_external_loop();
    }
}

static void push_items(uint64_t *random)
{
    struct queue *queue = &current.queues[test_below(random, QUEUES)];
    if (one_in(random, 4)) {
        CHECK(lull_source_lock(queue->source, LULL_FOREVER) == 0);
        queue_touch(queue);
        queue_push(queue);
        test_random_pause(random);
        lull_source_unlock(queue->source);
    } else {
        for (unsigned burst = between(random, 1, MAX_BURST); burst > 0; burst--) {
            queue_push(queue);
        }
    }
    await_count(&queue->handled, atomic_load(&queue->pushed), NULL);
}

static void replace_queue(uint64_t *random)
{
    unsigned index = between(random, 0, QUEUES - 1);
    queue_push(&current.queues[index]);
    lull_source_remove(current.queues[index].source);
    CHECK(current.queues[index].handled == current.queues[index].taken);
    add_queue(index, random);
}

static void check_order(void *number)
{
    CHECK(atomic_fetch_add(&current.posted, 1) == *(unsigned *)number);
    free(number);
}

static void post_calls(uint64_t *random)
{
    unsigned next = atomic_load(&current.posted);
    for (unsigned burst = between(random, 1, MAX_BURST); burst > 0; burst--) {
        unsigned *number = test_allocate(sizeof *number);
        *number = next++;
        CHECK(lull_engine_post(engine, check_order, number) == 0);
    }
    await_count(&current.posted, next, NULL);
}

/* The argument of a timer or a descriptor. */
struct callback_state {
    bool removes_itself;
    bool repeats;
    uint64_t deadline;
    int event_fd;
    atomic_uint calls;
    atomic_uint releases;
};

static void on_release(void *arg)
{
    struct callback_state *state = arg;
    CHECK(atomic_fetch_add(&state->releases, 1) == 0);
}

static void record_call(struct callback_state *state)
{
    CHECK(atomic_load(&state->releases) == 0);
    CHECK(atomic_fetch_add(&state->calls, 1) == 0 || state->repeats);
}

static void on_fire(lull_timer *timer, void *arg)
{
    struct callback_state *state = arg;
    CHECK(lull_now() >= state->deadline);
    record_call(state);
    if (state->removes_itself) {
        lull_timer_remove(timer);
    }
}

static void run_timer(uint64_t *random)
{
    struct callback_state state = {.removes_itself = one_in(random, 3),
                                   .deadline = lull_now() + test_below(random, 300 * TEST_US)};
    uint64_t period = one_in(random, 3) ? 50 * TEST_US : 0;
    state.repeats = period != 0 && !state.removes_itself;
    bool is_set_later = !state.removes_itself && one_in(random, 2);
    lull_timer *timer =
        add_timer((lull_timer_options){.arg = &state,
                                       .fire = on_fire,
                                       .release = on_release,
                                       .deadline = is_set_later ? LULL_FOREVER : state.deadline,
                                       .period_ns = period});
    if (is_set_later) {
        test_random_pause(random);
        lull_timer_set(timer, state.deadline, period);
    }
    if (state.removes_itself) {
        await_count(&state.releases, 1, NULL);
        return;
    }
    await_count(&state.calls, between(random, 0, state.repeats ? 3 : 1), NULL);
    lull_timer_remove(timer);
    CHECK(atomic_load(&state.releases) == 1);
}

static void on_ready(lull_descriptor *descriptor, unsigned events, void *arg)
{
    struct callback_state *state = arg;
    CHECK(events == POLLIN && event_fd_drain(state->event_fd) == 1);
    record_call(state);
    if (state->removes_itself) {
        lull_descriptor_remove(descriptor);
    }
}

static void run_descriptor(uint64_t *random)
{
    struct callback_state state = {.removes_itself = one_in(random, 3),
                                   .event_fd = event_fd_create()};
    lull_descriptor *descriptor = add_descriptor(
        (lull_descriptor_options){.arg = &state,
                                  .ready = on_ready,
                                  .release = on_release,
                                  .fd = state.event_fd,
                                  .flags = one_in(random, 4) ? LULL_DESCRIPTOR_HOT : 0});
    test_random_pause(random);
    event_fd_signal(state.event_fd);
    if (state.removes_itself) {
        await_count(&state.releases, 1, NULL);
    } else {
        await_count(&state.calls, between(random, 0, 1), NULL);
        lull_descriptor_remove(descriptor);
        CHECK(atomic_load(&state.releases) == 1);
    }
    CHECK(close(state.event_fd) == 0);
}

static void release_one_waiter(uint64_t *random)
{
    if (current.waiters > 0) {
        unsigned returns = atomic_load(&current.returns);
        count_call(&current.tokens);
        (one_in(random, 2) ? lull_engine_notify : lull_engine_notify_one)(engine);
        await_count(&current.returns, returns + 1, NULL);
    }
}

static void toggle_progress_thread(uint64_t *random)
{
    if (current.has_thread) {
        CHECK(lull_progress_thread_stop(engine) == 0);
    }
    current.has_thread = (current.waiters == 0 && !current.has_loop) || one_in(random, 3);
    CHECK(!current.has_thread || lull_progress_thread_start(engine, NULL) == 0);
}

void engine_open(void)
{
    CHECK(lull_engine_create(NULL, &persistent) == 0);
}

void engine_close(void)
{
    lull_engine_destroy(persistent);
}

static void clear_the_engine(void)
{
    CHECK(lull_progress_thread_stop(engine) == 0);
    for (unsigned index = 0; index < QUEUES; index++) {
        lull_source_remove(current.queues[index].source);
    }
}

void engine_round(uint64_t *random)
{
    static void (*const steps[])(uint64_t *) = {
        push_items, push_items,     push_items,         replace_queue,      post_calls,
        run_timer,  run_descriptor, release_one_waiter, release_one_waiter, toggle_progress_thread};
    current = (struct round){.seed = test_random(random),
                             .waiters = between(random, 0, MAX_WAITERS),
                             .has_loop = one_in(random, 4)};
    engine = one_in(random, 2) ? persistent : NULL;
    CHECK(engine != NULL || lull_engine_create(NULL, &engine) == 0);
    for (unsigned index = 0; index < QUEUES; index++) {
        add_queue(index, random);
    }
    toggle_progress_thread(random);
    struct test_team *team = test_team_start(current.waiters + current.has_loop, serve, NULL);
    for (unsigned step = 0; step < STEPS; step++) {
        test_random_pause(random);
        steps[test_below(random, TEST_COUNT(steps))](random);
    }
    stop_waiters(team, &current.stop);
    if (engine == persistent) {
        clear_the_engine();
    } else {
        lull_engine_destroy(engine);
    }
}
