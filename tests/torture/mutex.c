/*
 * Tortures the mutex and the condition variable with a bounded queue. Every item must be taken
 * exactly once and in order, and the last thread to unlock frees the queue.
 */
#include "torture/part.h"

#include <errno.h>
#include <stdlib.h>

enum {
    ITEMS = 60,
    MAX_CAPACITY = 3,
    MAX_CONSUMERS = 4
};

/* Nothing here is atomic, so that TSan checks the mutex's ordering. */
struct queue {
    lull_mutex mutex;
    lull_cond has_item;
    lull_cond has_room;
    uint64_t seed;
    unsigned capacity;
    unsigned users;
    bool is_held;
    unsigned added;
    unsigned taken;
    unsigned items[MAX_CAPACITY];
};

static void enter(struct queue *queue, uint64_t *random)
{
    CHECK(!queue->is_held);
    queue->is_held = true;
    test_random_pause(random);
}

static void lock(struct queue *queue, uint64_t *random)
{
    int result = 0;
    do {
        uint64_t deadline = some_deadline(random);
        result = lull_mutex_lock(&queue->mutex, deadline);
        CHECK(result == 0 || (result == -ETIMEDOUT && lull_now() >= deadline));
    } while (result != 0);
    enter(queue, random);
}

static void unlock(struct queue *queue)
{
    queue->is_held = false;
    lull_mutex_unlock(&queue->mutex);
}

static void await_signal(struct queue *queue, lull_cond *cond, uint64_t *random)
{
    uint64_t deadline = some_deadline(random);
    queue->is_held = false;
    int result = lull_cond_wait(cond, &queue->mutex, deadline);
    CHECK(result == 0 || (result == -ETIMEDOUT && lull_now() >= deadline));
    enter(queue, random);
}

static void unlock_and_signal(struct queue *queue, lull_cond *cond, uint64_t *random)
{
    void (*notify)(lull_cond *) = one_in(random, 8) ? lull_cond_broadcast : lull_cond_signal;
    if (one_in(random, 2)) {
        notify(cond);
        unlock(queue);
    } else {
        unlock(queue);
        notify(cond);
    }
}

static void leave(struct queue *queue)
{
    bool is_last = --queue->users == 0;
    unlock(queue);
    if (is_last) {
        free(queue);
    }
}

static void consume(void *arg, unsigned index)
{
    struct queue *queue = arg;
    uint64_t random = queue->seed + index;
    lock(queue, &random);
    while (queue->taken < ITEMS) {
        if (queue->taken == queue->added) {
            await_signal(queue, &queue->has_item, &random);
            continue;
        }
        CHECK(queue->items[queue->taken % queue->capacity] == queue->taken + 1);
        queue->taken++;
        unlock_and_signal(queue, &queue->has_room, &random);
        lock(queue, &random);
    }
    /* Each consumer passes the end on to the next. */
    lull_cond_signal(&queue->has_item);
    leave(queue);
}

void mutex_round(uint64_t *random)
{
    unsigned consumers = between(random, 1, MAX_CONSUMERS);
    struct queue *queue = test_allocate(sizeof *queue);
    *queue = (struct queue){.seed = test_random(random),
                            .capacity = between(random, 1, MAX_CAPACITY),
                            .users = consumers + 1};
    struct test_team *team = test_team_start(consumers, consume, queue);
    for (unsigned item = 0; item < ITEMS; item++) {
        lock(queue, random);
        while (queue->added - queue->taken == queue->capacity) {
            await_signal(queue, &queue->has_room, random);
        }
        queue->items[item % queue->capacity] = ++queue->added;
        unlock_and_signal(queue, &queue->has_item, random);
    }
    lock(queue, random);
    leave(queue);
    test_team_join(team);
}
