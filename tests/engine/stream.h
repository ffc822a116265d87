/*
 * A stream of items for several waiters, each of which waits for its own. The next burst is sent
 * only when the waiters have seen the last one, so a lost wake-up always shows as a hang.
 */
#ifndef LULL_TESTS_ENGINE_STREAM_H
#define LULL_TESTS_ENGINE_STREAM_H

#include "engine/queue.h"

enum {
    STREAM_MOST_WAITERS = 8
};

struct stream {
    /* The test sets these before stream_run(). With no waiters, the test makes the progress. */
    struct queue queues[QUEUE_KINDS];
    unsigned queue_count;
    unsigned waiters;
    uint64_t length_ns;
    /* Optional: called over and over on a thread of its own while the stream runs. */
    void (*disturb)(struct stream *stream, uint64_t *random);

    atomic_uint delivered[STREAM_MOST_WAITERS];
    atomic_uint seen;
    atomic_uint over;
};

/* Adds the queues, runs the stream, checks that each item was handled once, and removes them. */
void stream_run(struct stream *stream);

/*
 * Gives the stream one queue of every kind that can wake a sleeping thread. Any other kind would
 * make the waiters poll, which would hide a lost wake-up.
 */
void stream_use_signalling_kinds(struct stream *stream, unsigned flags);

/* Functions for `disturb`, which make one pass or one short wait and then leave the engine. */
void stream_poll_once(struct stream *stream, uint64_t *random);
void stream_wait_briefly(struct stream *stream, uint64_t *random);

#endif
