/*
 * The queue from any thread or signal handler to the log's thread.
 *
 * Why it is correct. A producer claims position p by moving `tail` from p to p + 1, and only while
 * p - head is under the capacity, so the consumer has finished with the slot's last use. It fills
 * the slot and stores p + 1 in `ready`. The consumer takes the slot at `head` once it holds that
 * number, and moves `head` afterwards. No producer waits for anyone: one that is interrupted or
 * stopped before its store holds up the consumer alone, and the others drop events once the queue
 * is full.
 */
#ifndef LULL_TRACE_RING_H
#define LULL_TRACE_RING_H

#include "trace/trace.h"

enum lull_event_type {
    LULL_EVENT_TASK,
    LULL_EVENT_PAUSE,
    LULL_EVENT_STOP,
    LULL_EVENT_WAIT,
    LULL_EVENT_REGIME,
    LULL_EVENT_THREAD,
    /* These are few, and a report goes wrong without them, so part of the queue is kept for them.
     */
    LULL_EVENT_RANK,
    LULL_EVENT_THROTTLE,
    LULL_EVENT_COUNTERS
};

enum {
    LULL_TRACE_SLOT_COUNTS = 16
};

struct lull_trace_slot {
    LULL_OWN_LINE _Atomic uint64_t ready;
    uint64_t position;
    enum lull_event_type type;
    pid_t thread;
    uint64_t time;
    /* The texts of the event are in `kind` and `name`, and its own pointers are stale. */
    union {
        struct lull_trace_task task;
        struct lull_trace_stop stop;
        struct {
            uint64_t end;
            uint64_t sleep_ns;
            bool timed_out;
        } span;
        struct {
            int rank;
            int size;
        } job;
        struct {
            uint64_t id;
            bool ends;
            unsigned count; /* `name` holds as many names, each with its NUL */
            uint64_t totals[LULL_TRACE_SLOT_COUNTS];
        } probe;
    };
    char kind[LULL_TRACE_KIND_BYTES];
    char name[LULL_TRACE_NAME_BYTES];
};

/* Makes an empty queue of at most `bytes`, while nobody uses one. Returns 0 or -errno. */
int lull_trace_ring_create(size_t bytes);

/* A slot to fill and publish, or NULL if the event has been counted as dropped. */
struct lull_trace_slot *lull_trace_ring_claim(enum lull_event_type type);
void lull_trace_ring_publish(struct lull_trace_slot *slot);

/* Changes whenever the consumer should look. It may sleep on this word, as a private futex. */
_Atomic uint32_t *lull_trace_ring_bell(void);
void lull_trace_ring_alert(void);

/*
 * The consumer's. Hands over the events that were claimed before the call, up to the first that is
 * unfinished. The `last` call counts those as dropped instead, and goes on past them.
 */
void lull_trace_ring_drain(void (*take)(const struct lull_trace_slot *slot), bool last);

uint64_t lull_trace_ring_dropped(void);

#endif
