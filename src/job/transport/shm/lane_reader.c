/* Opening lanes, taking their messages, and closing them. */
#include "job/transport/shm/lane_reader.h"

#include "job/transport/receive.h"
#include "job/transport/shm/small_copy.h"
#include "node/fence.h"
#include "sys/nanoseconds.h"

/*
 * A heavy fence interrupts every running rank of the node. So that the whole node makes at most
 * about one in this time, a rank that has made one opens no lane for this long for each rank.
 */
#define FENCE_INTERVAL_NS LULL_MS

/*
 * Linux from 5.4 to at least 7.4 can leave a CPU out of the heavy fence, after the writer's process
 * has migrated or lost a thread. So the reader also polls a closing lane for this long. A store
 * that was under way at the fence takes a few microseconds at most to become visible.
 */
#ifndef LULL_LANE_CLOSING_NS /* the model checks set it to 0, and so check the fence alone */
#define LULL_LANE_CLOSING_NS (200 * LULL_US)
#endif

#define REVIEW_INTERVAL_NS (5 * LULL_MS)

void lull_lanes_accept(struct lull_lane_readers *self, struct lull_lane *lane, int sender)
{
    unsigned count = LULL_GET(&self->count);
    uint64_t now = lull_now();
    if (count == LULL_LANES || now < self->refuses_until) {
        atomic_store(&lane->state, LULL_LANE_FREE);
        return;
    }
    struct lull_lane_reader *reader = &self->open[count];
    LULL_SET(&reader->lane, lane);
    LULL_SET(&reader->position, LULL_GET(&lane->taken));
    reader->reviewed = 0;
    reader->sender = sender;
    reader->free_at = LULL_FOREVER;
    atomic_store_explicit(&self->count, count + 1, memory_order_release);
    /* Pairs with the writer's load, so that a thread that learns of a message finds the lane. */
    atomic_store(&lane->state, LULL_LANE_OPEN);
}

/* Copies the messages of a line that lie between two positions, and returns their number. */
static unsigned take_run(struct lull_lane_batch *batch, const struct lull_lane_line *line,
                         unsigned from, uint64_t to, int sender)
{
    unsigned bytes = lull_lane_used(to) - from;
    struct lull_lane_run *run = &batch->runs[batch->count++];
    run->position = to - from;
    run->sender = sender;
    if (bytes == LULL_LANE_LINE_BYTES) {
        memcpy(run->words, line->bytes, LULL_LANE_LINE_BYTES);
    } else {
        lull_copy_small((char *)run->words, line->bytes + from, bytes);
    }
    unsigned stride = lull_lane_stride(lull_lane_size(to));
    return stride == 8 ? bytes / 8 : bytes / stride;
}

static unsigned take_from(struct lull_lane_readers *self, struct lull_lane_reader *reader,
                          struct lull_lane_batch *batch)
{
    struct lull_lane *lane = LULL_GET(&reader->lane);
    uint64_t position = LULL_GET(&reader->position);
    unsigned messages = 0;
    for (int lines = 0; lines < LULL_BATCH_LINES_PER_LANE; lines++) {
        uint32_t number = lull_lane_number(position);
        const struct lull_lane_line *line = lull_lane_line(lane, number);
        /* Once the next line has been started, this one is final. So the next is read first. */
        uint64_t next =
            atomic_load_explicit(&lull_lane_line(lane, number + 1)->position, memory_order_acquire);
        uint64_t latest = atomic_load_explicit(&line->position, memory_order_acquire);
        if (latest != position) {
            messages += take_run(batch, line, lull_lane_used(position), latest, reader->sender);
            position = latest;
        }
        if (lull_lane_number(next) != number + 1) {
            break;
        }
        position = next - lull_lane_used(next);
    }
    LULL_SET(&self->taken, LULL_GET(&self->taken) + messages);
    /* Pairs with lull_lanes_are_idle(), which must not find the lane empty and miss the count. */
    atomic_store_explicit(&reader->position, position, memory_order_release);
    /* Pairs with lull_lane_start_line(), so that the copies precede the writer's next lap. */
    atomic_store_explicit(&lane->taken, position, memory_order_release);
    return messages;
}

unsigned lull_lanes_take(struct lull_lane_readers *self, struct lull_lane_batch *batch)
{
    unsigned messages = 0;
    batch->count = 0;
    for (unsigned index = 0; index < LULL_GET(&self->count); index++) {
        messages += take_from(self, &self->open[index], batch);
    }
    return messages;
}

void lull_lanes_deliver(struct lull_lane_readers *self, lull_job *job,
                        const struct lull_lane_batch *batch, unsigned messages)
{
    for (const struct lull_lane_run *run = batch->runs; run != batch->runs + batch->count; run++) {
        struct lull_delivery delivery = {
            {.size = lull_lane_size(run->position), .rank = run->sender}, job};
        const struct lull_handler *handler = &job->handlers[lull_lane_handler(run->position)];
        lull_handler_fn fn = lull_handler_find(job, handler, run->sender);
        unsigned stride = lull_lane_stride(delivery.message.size);
        const char *end =
            (const char *)run->words + (fn != NULL ? lull_lane_used(run->position) : 0);
        for (const char *data = (const char *)run->words; data != end; data += stride) {
            delivery.message.data = data;
            fn(job, &delivery.message, handler->arg);
        }
    }
    /* Pairs with lull_lanes_are_idle(), so that what the handlers sent is seen there. */
    atomic_fetch_add(&self->handled, messages);
}

/* Frees a lane that is closing, unless it has messages. Returns whether it did. */
static bool try_free(const struct lull_lane_reader *reader)
{
    struct lull_lane *lane = LULL_GET(&reader->lane);
    enum lull_lane_state state = atomic_load(&lane->state);
    /* Pairs with lull_lane_give_up(). If that wins, its message is visible to the second check. */
    while (!lull_lane_has_input(lane, LULL_GET(&reader->position))) {
        if (atomic_compare_exchange_strong(&lane->state, &state, LULL_LANE_FREE)) {
            return true;
        }
    }
    return false;
}

static void remove_reader(struct lull_lane_readers *self, struct lull_lane_reader *reader)
{
    unsigned count = LULL_GET(&self->count) - 1;
    const struct lull_lane_reader *last = &self->open[count];
    LULL_SET(&reader->lane, LULL_GET(&last->lane));
    LULL_SET(&reader->position, LULL_GET(&last->position));
    reader->reviewed = last->reviewed;
    reader->sender = last->sender;
    reader->free_at = last->free_at;
    atomic_store_explicit(&self->count, count, memory_order_release);
}

/* Closes all lanes, or those that are idle, as far as that is possible now. */
static void close_lanes(struct lull_lane_readers *self, const lull_job *job, bool all)
{
    unsigned to_fence = 0;
    for (unsigned index = 0; index < LULL_GET(&self->count); index++) {
        const struct lull_lane_reader *reader = &self->open[index];
        if (reader->free_at == LULL_FOREVER &&
            (all || LULL_GET(&reader->position) == reader->reviewed)) {
            struct lull_lane *lane = LULL_GET(&reader->lane);
            enum lull_lane_state state = LULL_LANE_OPEN;
            atomic_compare_exchange_strong(&lane->state, &state, LULL_LANE_CLOSING);
            to_fence |= state != LULL_LANE_ABANDONED ? 1U << index : 0;
        }
    }
    bool has_fenced = to_fence != 0 && lull_node_fence_heavy();
    uint64_t now = lull_now();
    if (to_fence != 0) {
        self->refuses_until =
            has_fenced ? now + (uint64_t)job->node.count * FENCE_INTERVAL_NS : LULL_FOREVER;
    }
    for (unsigned index = LULL_GET(&self->count); index-- > 0;) {
        struct lull_lane_reader *reader = &self->open[index];
        struct lull_lane *lane = LULL_GET(&reader->lane);
        if (has_fenced && (to_fence >> index & 1) != 0) {
            reader->free_at = now + LULL_LANE_CLOSING_NS;
        }
        reader->reviewed = LULL_GET(&reader->position);
        /* If the kernel has begun to refuse the fence, only the writer can end the lane. */
        if ((now >= reader->free_at || atomic_load(&lane->state) == LULL_LANE_ABANDONED) &&
            try_free(reader)) {
            remove_reader(self, reader);
            /* A quiesce may have read the readers while they changed, and must check again. */
            lull_engine_notify(job->engine);
        }
    }
}

bool lull_lanes_close_all(struct lull_lane_readers *self, const lull_job *job)
{
    if (LULL_GET(&self->count) != 0) {
        close_lanes(self, job, true);
    }
    return LULL_GET(&self->count) == 0;
}

bool lull_lanes_review_is_due(const struct lull_lane_readers *self)
{
    return LULL_GET(&self->count) != 0 && lull_now() >= LULL_GET(&self->next_review);
}

void lull_lanes_review(struct lull_lane_readers *self, const lull_job *job)
{
    LULL_SET(&self->next_review, lull_now() + REVIEW_INTERVAL_NS);
    close_lanes(self, job, false);
}

bool lull_lanes_are_idle(struct lull_lane_readers *self, uint32_t *handled)
{
    *handled = atomic_load(&self->handled);
    bool has_input = lull_lanes_have_input(self);
    /* Orders the loads of the readers' positions before that of the count; see take_from(). */
    atomic_thread_fence(memory_order_acquire);
    return !has_input && LULL_GET(&self->taken) == *handled;
}
