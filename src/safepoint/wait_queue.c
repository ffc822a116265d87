/* Choosing, marking and waking the queues in which stopped threads sleep. See wait_queue.h. */
#include "safepoint/wait_queue.h"

#include <sched.h>

enum {
    LOW_PRIORITY_QUEUE = 0
};

static uint64_t bit_of(unsigned queue)
{
    return UINT64_C(1) << queue;
}

static unsigned highest(uint64_t queues)
{
    return LULL_WAIT_QUEUES - 1 - (unsigned)__builtin_clzll(queues);
}

unsigned lull_wait_queue_choose(lull_mutator *self)
{
    lull_world *world = self->world;
    if (LULL_GET(&self->has_low_priority)) {
        return LOW_PRIORITY_QUEUE;
    }
    unsigned earlier = atomic_fetch_add_explicit(&world->sleeps, 1, memory_order_relaxed);
    unsigned threads_per_queue = LULL_GET(&world->attached) / (LULL_WAIT_QUEUES - 1) + 1;
    return (unsigned)lull_min(LOW_PRIORITY_QUEUE + 1 + earlier / threads_per_queue,
                              LULL_WAIT_QUEUES - 1);
}

uint64_t lull_wait_queues_mark(lull_world *world)
{
    uint64_t queues = 0;
    for (unsigned queue = 0; queue < LULL_WAIT_QUEUES; queue++) {
        if (lull_eventcount_has_sleepers(&world->queues[queue].eventcount)) {
            queues |= bit_of(queue);
        }
    }
    if (queues != 0) {
        /*
         * The chain waker sees these marks: its load comes after either the release of its word or
         * the wake on its queue.
         */
        atomic_fetch_or(&world->queues_to_wake, queues);
    }
    return queues;
}

/*
 * Returns the highest of the queues whose last thread slept on another CPU than the caller's, or
 * else the highest of all.
 */
static unsigned choose_chain_waker(lull_world *world, uint64_t queues)
{
    int cpu = sched_getcpu();
    for (uint64_t rest = queues & ~bit_of(LOW_PRIORITY_QUEUE); rest != 0;
         rest ^= bit_of(highest(rest))) {
        if (LULL_GET(&world->queues[highest(rest)].cpu) != cpu) {
            return highest(rest);
        }
    }
    return highest(queues);
}

void lull_wait_queues_wake_one(lull_world *world, uint64_t queues)
{
    while (queues != 0) {
        unsigned queue = choose_chain_waker(world, queues);
        if (lull_eventcount_wake_one(&world->queues[queue].eventcount)) {
            return;
        }
        /*
         * No thread was asleep in the kernel there, and the wake has kept that queue's threads from
         * going to sleep. Try the next queue.
         */
        queues ^= bit_of(queue);
    }
}

void lull_wait_queues_wake_marked(lull_world *world)
{
    uint64_t marked = 0;
    while ((marked = atomic_load(&world->queues_to_wake)) != 0) {
        unsigned queue = highest(marked);
        /* The thread that clears a mark wakes that queue afterwards, so no newer mark is lost. */
        if ((atomic_fetch_and(&world->queues_to_wake, ~bit_of(queue)) & bit_of(queue)) != 0) {
            lull_eventcount_notify(&world->queues[queue].eventcount);
        }
    }
}
