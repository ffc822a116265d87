/* How a mutator stops: at polls, in native regions and when interrupted. See safepoint/world.h. */
#include "safepoint/gate.h"
#include "safepoint/gather.h"
#include "safepoint/mutator.h"
#include "safepoint/signal.h"
#include "safepoint/view.h"
#include "sys/code.h"
#include "sys/membarrier.h"

/* Makes the thread HELD, with the `extra` bits, if a stop wants it. Returns whether one does. */
static bool answer(lull_mutator *self, uint32_t extra)
{
    uint32_t word = atomic_load(&self->word);
    do {
        if ((word & (LULL_ASKED | LULL_HELD)) == 0) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&self->word, &word,
                                           (word & ~LULL_ASKED) | LULL_HELD | extra));
    if ((word & LULL_ASKED) != 0) {
        lull_gather_answer(self);
    }
    return true;
}

/* The thread may go with ASKED set again: that is how it gets on between stops with no gap. */
static bool is_released(lull_mutator *self)
{
    uint32_t word = atomic_load(&self->word);
    while ((word & LULL_HELD) == 0) {
        if (atomic_compare_exchange_weak(&self->word, &word, word & ~(LULL_PARKED | LULL_AWAKE))) {
            return true;
        }
    }
    return false;
}

/* Waits while a stop wants the thread, whose place is set. */
static void park(lull_mutator *self, bool may_spin)
{
    int saved_errno = errno;
    if (answer(self, LULL_PARKED)) {
        lull_gate_wait(self, is_released, may_spin);
        lull_world_count_resume(self->world);
    }
    if ((atomic_load(&self->word) & LULL_STALE_CODE) != 0) {
        atomic_fetch_and(&self->word, ~LULL_STALE_CODE);
        lull_code_refetch();
    }
    errno = saved_errno;
}

static bool is_not_sending(void *mutator)
{
    return (atomic_load(&((lull_mutator *)mutator)->word) & LULL_SENDING) == 0;
}

uint32_t lull_mutator_settle(lull_mutator *self)
{
    uint32_t word = atomic_load(&self->word);
    if ((word & (LULL_SENDING | LULL_SENT)) == 0) {
        return word;
    }
    lull_wait_until(is_not_sending, self,
                    (struct lull_wait_options){
                        .deadline = LULL_FOREVER, .site = (uintptr_t)self, .is_urgent = true});
    word = atomic_fetch_and(&self->word, ~LULL_SENT) & ~LULL_SENT;
    /* Whatever `is_signal_pending` says, which another signal of that number may have cleared. */
    lull_signal_take();
    return word;
}

void lull_safepoint_slow_at(const struct lull_call_frame *frame, lull_mutator *self)
{
    if (LULL_GET(&self->native_depth) != 0 || LULL_GET(&lull_own.busy) != 0) {
        return;
    }
    lull_busy_begin();
    lull_place_set(&self->place, self, LULL_MUTATOR_POLLED, frame, NULL);
    park(self, true);
    if ((lull_mutator_settle(self) & LULL_DEAF) != 0) {
        atomic_fetch_and(&self->word, ~LULL_DEAF);
    }
    lull_busy_end();
}

static LULL_OUT_OF_LINE void answer_on_entering(lull_mutator *self)
{
    lull_busy_begin();
    do {
        answer(self, 0);
    } while ((lull_mutator_settle(self) & (LULL_ASKED | LULL_SENDING)) != 0);
    lull_busy_end();
}

void lull_native_enter_at(const struct lull_call_frame *frame, lull_mutator *self)
{
    unsigned depth = LULL_GET(&self->native_depth);
    /* From here on, the signal handler leaves the place alone. */
    lull_depth_set(&self->native_depth, depth + 1);
    if (LULL_UNLIKELY(depth != 0)) {
        return;
    }
    lull_place_set(&self->place, self, LULL_MUTATOR_NATIVE, frame, NULL);
    /* Pairs with a claim's load, which then finds the place and all that the thread has written. */
    atomic_store_explicit(&self->is_native, true, memory_order_release);
    lull_fence_light();
    if (LULL_UNLIKELY((LULL_GET(&self->word) & ~LULL_DEAF) != 0)) {
        answer_on_entering(self);
    }
}

static LULL_OUT_OF_LINE void wait_on_leaving(lull_mutator *self)
{
    lull_busy_begin();
    park(self, true);
    lull_depth_set(&self->native_depth, 0);
    lull_busy_end();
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
    /* Pairs with the release by a stop that came and went, whose writes the thread must see. */
    uint32_t word = atomic_load_explicit(&self->word, memory_order_acquire);
    if (LULL_UNLIKELY((word & ~LULL_DEAF) != 0)) {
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

/* Out of line, so that the view is off the signal stack again before the thread waits. */
static LULL_OUT_OF_LINE bool may_stop_at(lull_mutator *self, const struct lull_call_frame *frame,
                                         void *context)
{
    struct lull_place place;
    lull_place_set(&place, self, LULL_MUTATOR_INTERRUPTED, frame, context);
    struct lull_view view;
    lull_view_make(&view, self, &place);
    LULL_SET(&self->refused_at, view.shown.address);
    /* A count of 1 is the caller's own. */
    if (LULL_GET(&self->native_depth) != 0 || LULL_GET(&lull_own.busy) > 1) {
        return false;
    }
    if (LULL_GET(&self->no_interrupt_depth) != 0) {
        LULL_SET(&self->was_put_off, true);
        return false;
    }
    /* Outside its range, the thread is between coroutines or in a handler on another stack. */
    const lull_world_options *options = &self->world->options;
    return view.shown.stack_high != NULL &&
           (options->is_safe == NULL || options->is_safe(&view.shown, options->arg));
}

void lull_mutator_interrupt(lull_mutator *self, const struct lull_call_frame *frame, void *context)
{
    lull_busy_begin();
    uint32_t word = atomic_load(&self->word);
    bool stops = (word & LULL_ASKED) != 0 && (word & (LULL_SENDING | LULL_SENT)) != 0 &&
                 may_stop_at(self, frame, context);
    if (context != NULL) {
        /* No sooner, or the next signal could find the thread at the very place that it refused. */
        LULL_SET(&self->is_signal_pending, false);
    }
    if (stops) {
        lull_place_set(&self->place, self, LULL_MUTATOR_INTERRUPTED, frame, context);
        /* Deciding whether to spin can read files, for which a signal stack may have no room. */
        park(self, context == NULL);
    }
    lull_busy_end();
}

void lull_no_interrupt_enter(lull_mutator *self)
{
    lull_depth_set(&self->no_interrupt_depth, LULL_GET(&self->no_interrupt_depth) + 1);
}

void lull_no_interrupt_leave_at(const struct lull_call_frame *frame, lull_mutator *self)
{
    unsigned depth = LULL_GET(&self->no_interrupt_depth);
    lull_depth_set(&self->no_interrupt_depth, depth != 0 ? depth - 1 : 0);
    if (LULL_UNLIKELY(LULL_GET(&self->was_put_off)) && depth == 1) {
        int saved_errno = errno;
        LULL_SET(&self->was_put_off, false);
        lull_mutator_interrupt(self, frame, NULL);
        errno = saved_errno;
    }
}
