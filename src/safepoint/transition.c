/*
 * A mutator's side of a stop: polls, entering and leaving native regions, and interruption. state.h
 * describes the protocol.
 */
#include "safepoint/transition.h"

#include "safepoint/block.h"
#include "safepoint/counters.h"
#include "safepoint/signal.h"
#include "safepoint/synchronize.h"
#include "safepoint/visit.h"
#include "sys/code.h"
#include "sys/membarrier.h"

/* If the word is ARMED or STOPPED, makes it STOPPED, sets the `extra` bits and returns true. */
static bool acknowledge(lull_mutator *self, uint32_t extra)
{
    uint32_t word = atomic_load(&self->word);
    do {
        if ((word & (LULL_ARMED | LULL_STOPPED)) == 0) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&self->word, &word,
                                           (word & ~LULL_ARMED) | LULL_STOPPED | extra));
    if ((word & LULL_ARMED) != 0) {
        lull_synchronize_acknowledge(self);
    }
    return true;
}

/*
 * The thread runs on even if a new stop has armed it already. This is how it makes progress between
 * back-to-back stops.
 */
static bool is_released(lull_mutator *self)
{
    return lull_mutator_change_word(self, LULL_STOPPED, 0, LULL_BLOCKED | LULL_SPINNING, 0);
}

/* Blocks until released, if a requester wants the thread stopped. The stop point must be set. */
static void stop_if_requested(lull_mutator *self, bool may_spin)
{
    int saved_errno = errno;
    if (acknowledge(self, LULL_BLOCKED)) {
        lull_mutator_block(self, is_released, may_spin);
        lull_world_count_resume(self->world);
    }
    if ((atomic_load(&self->word) & LULL_STALE_CODE) != 0) {
        atomic_fetch_and(&self->word, ~LULL_STALE_CODE);
        lull_code_refetch();
    }
    errno = saved_errno;
}

static bool is_send_complete(void *mutator)
{
    return (atomic_load(&((lull_mutator *)mutator)->word) & LULL_SENDING) == 0;
}

uint32_t lull_mutator_drain_signal(lull_mutator *self)
{
    uint32_t word = atomic_load(&self->word);
    if ((word & (LULL_SENDING | LULL_SENT)) == 0) {
        return word;
    }
    lull_wait_until(is_send_complete, self,
                    (struct lull_wait_options){
                        .deadline = LULL_FOREVER, .site = (uintptr_t)self, .is_urgent = true});
    word = atomic_fetch_and(&self->word, ~LULL_SENT) & ~LULL_SENT;
    /*
     * Do this even if `is_signal_pending` is clear, since a foreign signal of the same number may
     * have cleared it.
     */
    lull_signal_deliver_pending();
    return word;
}

void lull_safepoint_slow_at(const struct lull_call_frame *frame, lull_mutator *self)
{
    if (LULL_GET(&self->native_depth) != 0 || LULL_GET(&lull_mutator_thread.critical_depth) != 0) {
        return;
    }
    lull_critical_begin();
    lull_stop_point_set(&self->point, self, LULL_MUTATOR_POLLED, frame, NULL);
    stop_if_requested(self, true);
    if ((lull_mutator_drain_signal(self) & LULL_NOT_POLLING) != 0) {
        atomic_fetch_and(&self->word, ~LULL_NOT_POLLING);
    }
    lull_critical_end();
}

static LULL_OUT_OF_LINE void acknowledge_on_entering(lull_mutator *self)
{
    lull_critical_begin();
    do {
        acknowledge(self, 0);
    } while ((lull_mutator_drain_signal(self) & (LULL_ARMED | LULL_SENDING)) != 0);
    lull_critical_end();
}

void lull_native_enter_at(const struct lull_call_frame *frame, lull_mutator *self)
{
    unsigned depth = LULL_GET(&self->native_depth);
    /* Once the depth is above 0, the signal handler does not write the stop point. */
    lull_depth_set(&self->native_depth, depth + 1);
    if (LULL_UNLIKELY(depth != 0)) {
        return;
    }
    lull_stop_point_set(&self->point, self, LULL_MUTATOR_NATIVE, frame, NULL);
    /*
     * Pairs with the load in claim_all(), so that the requester sees the stop point and everything
     * else that the thread has written.
     */
    atomic_store_explicit(&self->is_native, true, memory_order_release);
    lull_fence_light();
    if (LULL_UNLIKELY((LULL_GET(&self->word) & ~LULL_NOT_POLLING) != 0)) {
        acknowledge_on_entering(self);
    }
}

static LULL_OUT_OF_LINE void wait_on_leaving(lull_mutator *self)
{
    lull_critical_begin();
    stop_if_requested(self, true);
    lull_depth_set(&self->native_depth, 0);
    lull_critical_end();
}

void lull_native_leave(lull_mutator *self)
{
    unsigned depth = LULL_GET(&self->native_depth);
    if (LULL_UNLIKELY(depth != 1)) {
        lull_depth_set(&self->native_depth, depth != 0 ? depth - 1 : 0);
        return;
    }
    LULL_SET(&self->is_native, false);
    lull_fence_light();
    /*
     * Pairs with the release by a stop that began and ended during the region, so that the thread
     * sees that stop's writes.
     */
    uint32_t word = atomic_load_explicit(&self->word, memory_order_acquire);
    if (LULL_UNLIKELY((word & ~LULL_NOT_POLLING) != 0)) {
        wait_on_leaving(self);
        return;
    }
    lull_depth_set(&self->native_depth, 0);
}

void *lull_native_call_at(const struct lull_call_frame *frame, lull_mutator *self,
                          void *(*run)(void *arg), void *arg)
{
    lull_native_enter_at(frame, self);
    void *result = run(arg);
    lull_native_leave(self);
    return result;
}

/* Out of line, so that the view no longer takes up the signal stack while the thread is blocked. */
static LULL_OUT_OF_LINE bool may_stop_at(lull_mutator *self, const struct lull_call_frame *frame,
                                         void *context)
{
    struct lull_stop_point point;
    lull_stop_point_set(&point, self, LULL_MUTATOR_INTERRUPTED, frame, context);
    struct lull_view_storage storage;
    lull_view_init(&storage, self, &point);
    LULL_SET(&self->interrupted_at, storage.view.address);
    /* A critical depth of 1 comes from lull_mutator_interrupt() itself. */
    if (LULL_GET(&self->native_depth) != 0 || LULL_GET(&lull_mutator_thread.critical_depth) > 1) {
        return false;
    }
    if (LULL_GET(&self->no_interrupt_depth) != 0) {
        LULL_SET(&self->has_deferred_signal, true);
        return false;
    }
    /*
     * A thread outside its stack range is switching coroutines, or is in a handler on another
     * stack.
     */
    const lull_world_options *options = &self->world->options;
    return storage.view.stack_high != NULL &&
           (options->is_safe == NULL || options->is_safe(&storage.view, options->arg));
}

void lull_mutator_interrupt(lull_mutator *self, const struct lull_call_frame *frame, void *context)
{
    lull_critical_begin();
    uint32_t word = atomic_load(&self->word);
    bool stops = (word & LULL_ARMED) != 0 && (word & (LULL_SENDING | LULL_SENT)) != 0 &&
                 may_stop_at(self, frame, context);
    if (context != NULL) {
        /*
         * If this were cleared before may_stop_at(), the next signal could arrive before the thread
         * has moved on from an unsafe instruction.
         */
        LULL_SET(&self->is_signal_pending, false);
    }
    if (stops) {
        lull_stop_point_set(&self->point, self, LULL_MUTATOR_INTERRUPTED, frame, context);
        /*
         * Do not spin in a handler. Deciding whether to spin can read files, for which a signal
         * stack may be too small.
         */
        stop_if_requested(self, context == NULL);
    }
    lull_critical_end();
}

void lull_no_interrupt_enter(lull_mutator *self)
{
    lull_depth_set(&self->no_interrupt_depth, LULL_GET(&self->no_interrupt_depth) + 1);
}

void lull_no_interrupt_leave_at(const struct lull_call_frame *frame, lull_mutator *self)
{
    unsigned depth = LULL_GET(&self->no_interrupt_depth);
    lull_depth_set(&self->no_interrupt_depth, depth != 0 ? depth - 1 : 0);
    if (LULL_UNLIKELY(LULL_GET(&self->has_deferred_signal)) && depth == 1) {
        int saved_errno = errno;
        LULL_SET(&self->has_deferred_signal, false);
        lull_mutator_interrupt(self, frame, NULL);
        errno = saved_errno;
    }
}
