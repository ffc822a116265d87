/*
 * A queue of numbered items, as each kind of source that the engine takes. Each kind signals as
 * little as its contract allows, and checks what the engine promises its callbacks.
 */
#ifndef LULL_TESTS_ENGINE_QUEUE_H
#define LULL_TESTS_ENGINE_QUEUE_H

#include "engine/fixture.h"

enum queue_kind {
    QUEUE_ONE_SHOT,        /* as verbs: an arm covers one new item, and none that is there */
    QUEUE_ARM_LAST,        /* as UCX: an arm fails while there are items, and a poll undoes it */
    QUEUE_EDGE,            /* its descriptor is never drained */
    QUEUE_NOTIFIED,        /* in memory */
    QUEUE_UNARMABLE,       /* in memory, and nobody notifies */
    QUEUE_ALWAYS_READABLE, /* its descriptor says nothing */
    QUEUE_NEVER_ARMS,      /* each arm says -EAGAIN */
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
    int bell;
    atomic_uint pushed;
    atomic_uint taken;
    atomic_uint handled;
    atomic_uint armed;
    atomic_uint arms;
    atomic_uint holders;
    unsigned guarded; /* plain, so that TSan checks that the lock orders it */
};

void queue_add(struct queue *queue);

/* One thread at a time. */
void queue_push(struct queue *queue);

/* What the holder of the lock does to post on the queue. Like a poll, that may undo an arm. */
void queue_touch(struct queue *queue);

#endif
