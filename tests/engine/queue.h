/*
 * A queue of numbered items that can act as each kind of source. Each kind signals as little as its
 * contract allows, and its callbacks check what the engine promises them.
 */
#ifndef LULL_TESTS_ENGINE_QUEUE_H
#define LULL_TESTS_ENGINE_QUEUE_H

#include "engine/fixture.h"

enum queue_kind {
    QUEUE_ONE_SHOT,        /* like verbs: arming signals one new item, but none already queued */
    QUEUE_ARM_LAST,        /* like UCX: arming fails while items wait, and a poll undoes it */
    QUEUE_EDGE,            /* its descriptor is never drained */
    QUEUE_NOTIFIED,        /* has no descriptor, and the producer notifies the engine */
    QUEUE_UNARMABLE,       /* has no descriptor, and nothing notifies the engine */
    QUEUE_ALWAYS_READABLE, /* its descriptor is readable whether or not there are items */
    QUEUE_NEVER_ARMS,      /* `arm` always returns -EAGAIN */
    QUEUE_KINDS
};

struct queue {
    /* The test sets these before queue_add(). */
    enum queue_kind kind;
    unsigned flags;
    bool has_pending;
    bool unlocks_early;
    void (*handle)(void *arg, unsigned item); /* optional */
    void *arg;

    lull_source *source;
    int fd;
    atomic_uint pushed;
    atomic_uint taken;
    atomic_uint handled;
    atomic_uint armed;
    atomic_uint arms;
    atomic_uint holders;
    unsigned guarded; /* not atomic, so that TSan checks that the lock orders accesses to it */
};

void queue_add(struct queue *queue);

/* Adds an item. Only one thread at a time may call this. */
void queue_push(struct queue *queue);

/* Simulates posting work under the source's lock. Like a poll, this may undo the arming. */
void queue_touch(struct queue *queue);

#endif
