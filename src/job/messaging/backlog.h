/*
 * Messages whose sender could not wait for room: a queue for each receiver, drained by a source of
 * the job's engine. A message leaves its queue only after the transport has all of it, so a sender
 * that finds a queue empty cannot overtake.
 *
 * The same source runs the callbacks of whatever has completed, and reports the job's failure.
 */
#ifndef LULL_JOB_BACKLOG_H
#define LULL_JOB_BACKLOG_H

#include "job/messaging/outgoing.h"
#include "sys/cpu.h"
#include "sys/error.h"

#include <pthread.h>

/* What has a callback to run. The backlog frees it afterwards. */
struct lull_deferred {
    struct lull_deferred *next;
    size_t charge; /* against the cap */
    int status;
    lull_done_fn done;
    void *arg;
};

struct lull_deferred_list {
    struct lull_deferred *first;
    struct lull_deferred *last;
};

struct lull_lane {
    atomic_bool occupied;
    struct lull_deferred_list messages;
};

struct lull_backlog {
    /* Read on every pass and every send, and written only while there is a backlog. */
    /* The messages in the lanes and the callbacks not yet over, and one more after a failure. */
    LULL_OWN_LINE atomic_size_t count;
    atomic_size_t copied_bytes; /* what the cap applies to */
    size_t cap;
    bool closed;             /* only the thread that frees the job sets it, when no other is left */
    struct lull_lane *lanes; /* by rank */

    LULL_OWN_LINE pthread_mutex_t mutex;
    /* Under the mutex, as the lanes' lists are. */
    LULL_OWN_LINE int *occupied_ranks;
    size_t occupied_count;
    struct lull_deferred_list finished; /* with the callback still to run */
    int error;                          /* for the next poll to return; it counts as a message */
    char sentence[LULL_ERROR_BYTES];
};

int lull_backlog_open(lull_job *job, size_t cap);

/* After the engine has gone, which is when the messages that are left get cancelled. */
void lull_backlog_free(struct lull_backlog *backlog);

static inline bool lull_backlog_is_empty(const struct lull_backlog *backlog)
{
    /* Pairs with the decrement, so that what was drained comes before what the caller pushes. */
    return atomic_load_explicit(&backlog->count, memory_order_acquire) == 0;
}

static inline bool lull_backlog_has_lane_for(const struct lull_backlog *backlog, int rank)
{
    return atomic_load_explicit(&backlog->lanes[rank].occupied, memory_order_acquire);
}

/* Keeps a copy of a message that has not begun. Returns -ENOBUFS past the cap. */
int lull_backlog_add_copy(lull_job *job, struct lull_outgoing *message);

/* Sends it, now or later, from the caller's `count` pieces, and has `done` called after that. */
int lull_backlog_add_borrowed(lull_job *job, const struct lull_outgoing *message, size_t count,
                              lull_done_fn done, void *arg);

/* Tells the receiver, now or later, to drop the parts that it has of this message. */
void lull_backlog_add_cancellation(lull_job *job, const struct lull_outgoing *message);

/* Has a later pass run its callback. From any thread. */
void lull_backlog_add_finished(lull_job *job, struct lull_deferred *deferred);

/* Has a later pass return the error with the thread's sentence, unless another is waiting. */
void lull_backlog_add_error(lull_job *job, int error);

#endif
