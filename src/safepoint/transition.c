/*
 * A mutator's side of a stop: polls, entering and leaving native regions, and interruption. state.h
 * describes the protocol.
 */
#include "safepoint/transition.h"

#include "safepoint/acknowledge.h"
#include "safepoint/compose.h"
#include "safepoint/visit.h"

void lull_safepoint_slow_at(const struct lull_call_frame *frame, lull_mutator *self)
{
    if (LULL_GET(&self->native_depth) != 0 || LULL_GET(&lull_mutator_thread.critical_depth) != 0) {
        return;
    }
    const struct lull_place place = {.frame = frame, .kind = LULL_PLACE_WAIT, .polled = self};
    lull_critical_begin();
    lull_stop_point_set(&self->point, self, LULL_MUTATOR_POLLED, frame, NULL);
    lull_compose_stop(self, &place);
    lull_implicit_leave(&place);
    if ((lull_mutator_drain_signal(self) & LULL_NOT_POLLING) != 0) {
        atomic_fetch_and(&self->word, ~LULL_NOT_POLLING);
    }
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
    lull_mutator_become_native(self);
}

/* The thread's other worlds need its present registers, and not those from the region's start. */
static void wait_on_leaving(const struct lull_call_frame *frame, void *mutator)
{
    lull_mutator *self = mutator;
    const struct lull_place place = {.frame = frame, .kind = LULL_PLACE_WAIT};
    lull_critical_begin();
    lull_compose_stop(self, &place);
    lull_depth_set(&self->native_depth, 0);
    lull_implicit_leave(&place);
    lull_critical_end();
}

void lull_native_leave(lull_mutator *self)
{
    unsigned depth = LULL_GET(&self->native_depth);
    if (LULL_UNLIKELY(depth != 1)) {
        lull_depth_set(&self->native_depth, depth != 0 ? depth - 1 : 0);
    } else if (LULL_UNLIKELY((lull_mutator_end_native(self) & ~LULL_NOT_POLLING) != 0)) {
        lull_call_with_frame(wait_on_leaving, self);
    } else {
        lull_depth_set(&self->native_depth, 0);
    }
}

void *lull_native_call_at(const struct lull_call_frame *frame, lull_mutator *self,
                          void *(*run)(void *arg), void *arg)
{
    lull_native_enter_at(frame, self);
    void *result = run(arg);
    lull_native_leave(self);
    return result;
}

/*
 * Whether the thread is halfway into or out of a native region, in any world. If it blocked there,
 * that world could not count it as stopped.
 */
static bool is_in_transition(void)
{
    LULL_EACH_OWN_MUTATOR(mutator) {
        if (LULL_GET(&mutator->native_depth) != 0 && !LULL_GET(&mutator->is_native)) {
            return true;
        }
    }
    return false;
}

static bool may_stop_at(lull_mutator *self, const struct lull_place *place)
{
    LULL_SET(&self->interrupted_at, lull_place_address(place));
    /* A critical depth of 1 comes from lull_mutator_interrupt() itself. */
    if (LULL_GET(&self->native_depth) != 0 || LULL_GET(&lull_mutator_thread.critical_depth) > 1 ||
        is_in_transition()) {
        return false;
    }
    if (LULL_GET(&self->no_interrupt_depth) != 0) {
        LULL_SET(&self->has_deferred_signal, true);
        return false;
    }
    return lull_mutator_is_interruptible(self, place);
}

void lull_mutator_interrupt(lull_mutator *self, const struct lull_call_frame *frame, void *context)
{
    const struct lull_place place = {
        .frame = frame, .context = context, .kind = LULL_PLACE_INTERRUPT};
    lull_critical_begin();
    uint32_t word = atomic_load(&self->word);
    bool stops = (word & LULL_ARMED) != 0 && (word & (LULL_SENDING | LULL_SENT)) != 0 &&
                 may_stop_at(self, &place);
    if (context != NULL) {
        /*
         * If this were cleared before may_stop_at(), the next signal could arrive before the thread
         * has moved on from an unsafe instruction.
         */
        LULL_SET(&self->is_signal_pending, false);
    }
    if (stops) {
        LULL_SET(&self->world->has_interrupted, true);
        lull_stop_point_set(&self->point, self, LULL_MUTATOR_INTERRUPTED, frame, context);
        lull_compose_stop(self, &place);
        lull_implicit_leave(&place);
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
