/*
 * The engine: whoever is waiting in it handles each item, timer, descriptor and posted call exactly
 * once, and nothing is called back after its release.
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
    MOST_WAITERS = 3,
    MOST_BURST = 5
};

static struct round {
    uint64_t seed;
    struct queue queues[QUEUES];
    unsigned char handlings[QUEUES][STEPS * MOST_BURST];
    atomic_uint tokens; /* each makes one waiter leave the engine and come back */
    atomic_uint returns;
    atomic_uint posted;
    atomic_uint stop;
    bool has_thread;
    bool has_loop;
    unsigned waiters;
} now;

static lull_engine *lasting;

static void note_item(void *handlings, unsigned item)
{
    CHECK(((unsigned char *)handlings)[item]++ == 0);
}

static void add_queue(unsigned index, uint64_t *random)
{
    static const unsigned modes[] = {0, 0, LULL_SOURCE_SERIALIZED, LULL_SOURCE_EXCLUSIVE,
                                     LULL_SOURCE_UNSERIALIZED | LULL_SOURCE_THREAD_SAFE};
    struct queue *queue = &now.queues[index];
    /* One queue that cannot signal has the waiters poll, which would hide the others' faults. */
    unsigned last_kind = one_in(random, 16) ? QUEUE_KINDS - 1 : QUEUE_NOTIFIED;
    *queue = (struct queue){.kind = (enum queue_kind)between(random, 0, last_kind),
                            .flags = modes[test_below(random, TEST_COUNT(modes))],
                            .has_pending = one_in(random, 2),
                            .unlocks_early = one_in(random, 4),
                            .handle = note_item,
                            .arg = now.handlings[index]};
    queue->flags |= one_in(random, 4) ? LULL_SOURCE_LOW_PRIORITY : 0;
    for (size_t item = 0; item < sizeof now.handlings[index]; item++) {
        now.handlings[index][item] = 0;
    }
    queue_add(queue);
}

static bool take_token_or_stop(void *is_stopping)
{
    *(bool *)is_stopping = test_is_set(&now.stop);
    return *(bool *)is_stopping || test_take_one(&now.tokens);
}

static void wait_in_engine(uint64_t *random)
{
    for (bool is_stopping = false; !is_stopping;) {
        int result =
            lull_progress_until(engine, take_token_or_stop, &is_stopping, some_deadline(random));
        CHECK(result == 0 || result == -ETIMEDOUT);
        if (result == 0) {
            count_call(&now.returns);
        }
        CHECK(!one_in(random, 4) || lull_progress(engine) >= 0);
        test_random_pause(random);
    }
}

static void host_in_loop(void)
{
    while (!test_is_set(&now.stop)) {
        int timeout_ms = 0;
        CHECK(lull_engine_prepare(engine, &timeout_ms) == 0);
        if (!test_is_set(&now.stop)) {
            struct pollfd watched = {.fd = lull_engine_fd(engine), .events = POLLIN};
            CHECK(poll(&watched, 1, timeout_ms) >= 0 || errno == EINTR);
        }
        CHECK(lull_engine_dispatch(engine) >= 0);
    }
}

static void serve(void *unused, unsigned index)
{
    (void)unused;
    uint64_t random = now.seed + index;
    if (index < now.waiters) {
        wait_in_engine(&random);
    } else {
        host_in_loop();
    }
}

static void push_items(uint64_t *random)
{
    struct queue *queue = &now.queues[test_below(random, QUEUES)];
    if (one_in(random, 4)) {
        CHECK(lull_source_lock(queue->source, LULL_FOREVER) == 0);
        queue_touch(queue);
        queue_push(queue);
        test_random_pause(random);
        lull_source_unlock(queue->source);
    } else {
        for (unsigned burst = between(random, 1, MOST_BURST); burst > 0; burst--) {
            queue_push(queue);
        }
    }
    await_count(&queue->handled, atomic_load(&queue->pushed), NULL);
}

static void replace_queue(uint64_t *random)
{
    unsigned index = between(random, 0, QUEUES - 1);
    queue_push(&now.queues[index]);
    lull_source_remove(now.queues[index].source);
    CHECK(now.queues[index].handled == now.queues[index].taken);
    add_queue(index, random);
}

static void check_order(void *number)
{
    CHECK(atomic_fetch_add(&now.posted, 1) == *(unsigned *)number);
    free(number);
}

static void post_calls(uint64_t *random)
{
    unsigned next = atomic_load(&now.posted);
    for (unsigned burst = between(random, 1, MOST_BURST); burst > 0; burst--) {
        unsigned *number = test_allocate(sizeof *number);
        *number = next++;
        CHECK(lull_engine_post(engine, check_order, number) == 0);
    }
    await_count(&now.posted, next, NULL);
}

/* The argument of a timer or a descriptor. */
struct errand {
    bool removes_itself;
    bool repeats;
    uint64_t deadline;
    int fd;
    atomic_uint calls;
    atomic_uint releases;
};

static void release_errand(void *arg)
{
    struct errand *errand = arg;
    CHECK(atomic_fetch_add(&errand->releases, 1) == 0);
}

static void call_errand(struct errand *errand)
{
    CHECK(atomic_load(&errand->releases) == 0);
    CHECK(atomic_fetch_add(&errand->calls, 1) == 0 || errand->repeats);
}

static void on_fire(lull_timer *timer, void *arg)
{
    struct errand *errand = arg;
    CHECK(lull_now() >= errand->deadline);
    call_errand(errand);
    if (errand->removes_itself) {
        lull_timer_remove(timer);
    }
}

static void run_timer(uint64_t *random)
{
    struct errand errand = {.removes_itself = one_in(random, 3),
                            .deadline = lull_now() + test_below(random, 300 * TEST_US)};
    uint64_t period = one_in(random, 3) ? 50 * TEST_US : 0;
    errand.repeats = period != 0 && !errand.removes_itself;
    bool is_set_later = !errand.removes_itself && one_in(random, 2);
    lull_timer *timer =
        add_timer((lull_timer_options){.arg = &errand,
                                       .fire = on_fire,
                                       .release = release_errand,
                                       .deadline = is_set_later ? LULL_FOREVER : errand.deadline,
                                       .period_ns = period});
    if (is_set_later) {
        test_random_pause(random);
        lull_timer_set(timer, errand.deadline, period);
    }
    if (errand.removes_itself) {
        await_count(&errand.releases, 1, NULL);
        return;
    }
    await_count(&errand.calls, between(random, 0, errand.repeats ? 3 : 1), NULL);
    lull_timer_remove(timer);
    CHECK(atomic_load(&errand.releases) == 1);
}

static void on_ready(lull_descriptor *descriptor, unsigned events, void *arg)
{
    struct errand *errand = arg;
    CHECK(events == POLLIN && event_fd_drain(errand->fd) == 1);
    call_errand(errand);
    if (errand->removes_itself) {
        lull_descriptor_remove(descriptor);
    }
}

static void run_descriptor(uint64_t *random)
{
    struct errand errand = {.removes_itself = one_in(random, 3), .fd = event_fd_create()};
    lull_descriptor *descriptor = add_descriptor(
        (lull_descriptor_options){.arg = &errand,
                                  .ready = on_ready,
                                  .release = release_errand,
                                  .fd = errand.fd,
                                  .flags = one_in(random, 4) ? LULL_DESCRIPTOR_HOT : 0});
    test_random_pause(random);
    event_fd_signal(errand.fd);
    if (errand.removes_itself) {
        await_count(&errand.releases, 1, NULL);
    } else {
        await_count(&errand.calls, between(random, 0, 1), NULL);
        lull_descriptor_remove(descriptor);
        CHECK(atomic_load(&errand.releases) == 1);
    }
    CHECK(close(errand.fd) == 0);
}

static void call_out_a_waiter(uint64_t *random)
{
    if (now.waiters > 0) {
        unsigned returns = atomic_load(&now.returns);
        count_call(&now.tokens);
        (one_in(random, 2) ? lull_engine_notify : lull_engine_notify_one)(engine);
        await_count(&now.returns, returns + 1, NULL);
    }
}

static void switch_the_thread(uint64_t *random)
{
    if (now.has_thread) {
        CHECK(lull_progress_thread_stop(engine) == 0);
    }
    now.has_thread = (now.waiters == 0 && !now.has_loop) || one_in(random, 3);
    CHECK(!now.has_thread || lull_progress_thread_start(engine, NULL) == 0);
}

void engine_open(void)
{
    CHECK(lull_engine_create(NULL, &lasting) == 0);
}

void engine_close(void)
{
    lull_engine_destroy(lasting);
}

static void clear_the_engine(void)
{
    CHECK(lull_progress_thread_stop(engine) == 0);
    for (unsigned index = 0; index < QUEUES; index++) {
        lull_source_remove(now.queues[index].source);
    }
}

void engine_round(uint64_t *random)
{
    static void (*const steps[])(uint64_t *) = {
        push_items, push_items,     push_items,        replace_queue,     post_calls,
        run_timer,  run_descriptor, call_out_a_waiter, call_out_a_waiter, switch_the_thread};
    now = (struct round){.seed = test_random(random),
                         .waiters = between(random, 0, MOST_WAITERS),
                         .has_loop = one_in(random, 4)};
    engine = one_in(random, 2) ? lasting : NULL;
    CHECK(engine != NULL || lull_engine_create(NULL, &engine) == 0);
    for (unsigned index = 0; index < QUEUES; index++) {
        add_queue(index, random);
    }
    switch_the_thread(random);
    struct test_team *team = test_team_start(now.waiters + now.has_loop, serve, NULL);
    for (unsigned step = 0; step < STEPS; step++) {
        test_random_pause(random);
        steps[test_below(random, TEST_COUNT(steps))](random);
    }
    stop_waiters(team, &now.stop);
    if (engine == lasting) {
        clear_the_engine();
    } else {
        lull_engine_destroy(engine);
    }
}
