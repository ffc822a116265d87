/* Copies events to the ring buffer. The trace writer formats them later. */
#include "trace/events.h"

#include "sys/thread.h"
#include "trace/ring.h"
#include "trace/text.h"

#include <lull/clock.h>

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

LULL_OWN_LINE atomic_bool lull_trace_is_on;

static LULL_THREAD_LOCAL pid_t cached_tid;

void lull_events_reset_in_child(void)
{
    cached_tid = 0;
}

static bool is_on(void)
{
    /* Pairs with the store in trace/writer.c, which comes after the ring buffer is created. */
    return atomic_load_explicit(&lull_trace_is_on, memory_order_acquire);
}

void lull_trace_name_thread(void)
{
    if (!is_on()) {
        return;
    }
    cached_tid = lull_thread_id();
    struct lull_trace_slot *slot = lull_trace_ring_claim(LULL_TRACE_EVENT_THREAD);
    if (slot != NULL) {
        slot->thread = cached_tid;
        slot->name[0] = '\0';
        prctl(PR_GET_NAME, slot->name);
        lull_trace_ring_publish(slot);
    }
}

static struct lull_trace_slot *claim(enum lull_trace_event_type type, uint64_t time)
{
    if (!is_on()) {
        return NULL;
    }
    if (cached_tid == 0) {
        lull_trace_name_thread();
    }
    struct lull_trace_slot *slot = lull_trace_ring_claim(type);
    if (slot != NULL) {
        slot->thread = cached_tid;
        slot->time = time;
    }
    return slot;
}

void lull_trace_task(const struct lull_trace_task *task)
{
    struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_TASK, task->start);
    if (slot != NULL) {
        slot->task = *task;
        lull_text_copy(slot->kind, sizeof slot->kind, task->kind);
        lull_text_copy(slot->name, sizeof slot->name, task->name);
        lull_trace_ring_publish(slot);
    }
}

void lull_trace_pause(uint64_t start, uint64_t end)
{
    struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_PAUSE, start);
    if (slot != NULL) {
        slot->span.end = end;
        lull_trace_ring_publish(slot);
    }
}

void lull_trace_stop(const struct lull_trace_stop *stop)
{
    struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_STOP, stop->start);
    if (slot != NULL) {
        slot->stop = *stop;
        lull_text_copy(slot->name, sizeof slot->name, stop->last_name);
        lull_trace_ring_publish(slot);
    }
}

void lull_trace_wait(const char *name, uint64_t start, uint64_t end, uint64_t sleep_ns,
                     bool timed_out)
{
    struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_WAIT, start);
    if (slot != NULL) {
        slot->span.end = end;
        lull_text_copy(slot->name, sizeof slot->name, name != NULL ? name : "wait");
        slot->span.sleep_ns = sleep_ns;
        slot->span.timed_out = timed_out;
        lull_trace_ring_publish(slot);
    }
}

void lull_trace_regime(uint64_t time, const char *regime, const char *reason)
{
    struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_REGIME, time);
    if (slot != NULL) {
        lull_text_copy(slot->kind, sizeof slot->kind, regime);
        lull_text_copy(slot->name, sizeof slot->name, reason);
        lull_trace_ring_publish(slot);
    }
}

void lull_trace_rank(int rank, int size)
{
    struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_RANK, 0);
    if (slot != NULL) {
        slot->job.rank = rank;
        slot->job.size = size;
        lull_trace_ring_publish(slot);
    }
}

void lull_trace_throttle(const struct lull_trace_probe *pool, uint64_t time, bool throttled)
{
    struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_THROTTLE, time);
    if (slot != NULL) {
        slot->probe.id = pool->id;
        slot->probe.is_end = !throttled;
        lull_trace_ring_publish(slot);
    }
}

/* Packs counters into a slot. Returns how many fit, which is at least one. */
static unsigned pack_counts(struct lull_trace_slot *slot, const struct lull_trace_count *counts,
                            size_t count)
{
    size_t used = 0;
    unsigned packed = 0;
    do {
        used +=
            lull_text_copy(slot->name + used, sizeof slot->name - used, counts[packed].name) + 1;
        slot->probe.totals[packed] = counts[packed].total;
        packed++;
    } while (packed < count && packed < LULL_TRACE_SLOT_COUNTS &&
             used + strlen(counts[packed].name) < sizeof slot->name);
    return packed;
}

void lull_trace_counters(const struct lull_trace_probe *probe,
                         const struct lull_trace_count *counts, size_t count)
{
    for (size_t done = 0; done < count;) {
        struct lull_trace_slot *slot = claim(LULL_TRACE_EVENT_COUNTERS, lull_now());
        if (slot == NULL) {
            return;
        }
        slot->probe.count = pack_counts(slot, counts + done, count - done);
        done += slot->probe.count;
        slot->probe.id = probe->id;
        slot->probe.is_end = probe->is_final && done == count;
        lull_text_copy(slot->kind, sizeof slot->kind, probe->part);
        lull_trace_ring_publish(slot);
    }
}
