/*
 * A bounded multi-producer, single-consumer ring buffer. It carries events from any thread or
 * signal handler to the trace writer.
 *
 * Why it is correct. A producer claims position p by advancing `tail` from p to p + 1. It does so
 * only while p - head is less than the capacity, so the consumer has finished with the slot's
 * previous event. The producer fills the slot, and stores p + 1 in `ready`. The consumer reads the
 * slot at `head` once `ready` has that value, and advances `head` afterwards. No producer ever
 * waits. One that is interrupted or stopped before its store blocks only the consumer, and the
 * other producers drop their events once the buffer is full.
 *
 * Tested by tests/trace/ring.c.
 */
#ifndef LULL_TRACE_RING_H
#define LULL_TRACE_RING_H

#include "sys/cpu.h"
#include "trace/types.h"

enum lull_trace_event_type {
    LULL_TRACE_EVENT_TASK,
    LULL_TRACE_EVENT_PAUSE,
    LULL_TRACE_EVENT_STOP,
    LULL_TRACE_EVENT_WAIT,
    LULL_TRACE_EVENT_REGIME,
    LULL_TRACE_EVENT_THREAD,
    /*
     * The types below are rare and a report is wrong without them, so part of the buffer is
     * reserved for them.
     */
    LULL_TRACE_EVENT_RANK,
    LULL_TRACE_EVENT_THROTTLE,
    LULL_TRACE_EVENT_COUNTERS
};

enum {
    LULL_TRACE_SLOT_COUNTS = 16
};

struct lull_trace_slot {
    LULL_OWN_LINE _Atomic uint64_t ready;
    uint64_t position;
    enum lull_trace_event_type type;
    pid_t thread;
    uint64_t time;
    /* The event's strings are copied to `kind` and `name`. The pointers in here are not valid. */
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
            bool is_end;
            unsigned count; /* `name` holds this many names, each ending in a NUL */
            uint64_t totals[LULL_TRACE_SLOT_COUNTS];
        } probe;
    };
    char kind[LULL_TRACE_KIND_BYTES];
    char name[LULL_TRACE_NAME_BYTES];
};

/* Creates an empty buffer of at most `bytes`, while none is in use. Returns 0 or -errno. */
int lull_trace_ring_create(size_t bytes);

/* Returns a slot to fill and publish. Returns NULL, and counts a drop, if there is no room. */
struct lull_trace_slot *lull_trace_ring_claim(enum lull_trace_event_type type);
void lull_trace_ring_publish(struct lull_trace_slot *slot);

/*
 * The doorbell is a private futex word for the consumer to sleep on. lull_trace_ring_wake() changes
 * it and wakes the consumer, as producers also do several times per lap of the buffer.
 */
_Atomic uint32_t *lull_trace_ring_doorbell(void);
void lull_trace_ring_wake(void);

/*
 * Passes each event that was claimed before the call to consume(), stopping at the first that is
 * not yet published. If `is_final` is set, it counts unpublished events as dropped and continues
 * past them. Only the consumer may call it.
 */
void lull_trace_ring_drain(void (*consume)(const struct lull_trace_slot *slot), bool is_final);

uint64_t lull_trace_ring_dropped(void);

#endif
