/*
 * The public event: an eventcount, and the CPU that its notifiers run on. wait/eventcount.h argues
 * why no wake-up is lost, and names the models that check it.
 */
#include "sync/event.h"

#include "init/init.h"

#include <string.h>

_Static_assert(sizeof(struct lull_event_layout) <= sizeof(lull_event),
               "the public type holds the private one");
_Static_assert(_Alignof(struct lull_event_layout) <= _Alignof(lull_event),
               "the public type is aligned for the private one");

int lull_event_init(lull_event *event, unsigned flags)
{
    if (!lull_event_is_aligned(event)) {
        return lull_fail(-EINVAL, "an event must be aligned to 8 bytes, and not be NULL");
    }
    if ((flags & ~LULL_SHARED) != 0) {
        return lull_set_error(-EINVAL, "an event has no flag %#x", flags & ~LULL_SHARED);
    }
    memset(event, 0, sizeof *event);
    struct lull_event_layout *self = (struct lull_event_layout *)event;
    self->layout = LULL_EVENT_LAYOUT;
    self->eventcount.shared = (flags & LULL_SHARED) != 0;
    return lull_init_waiting();
}

/* Records the notifier's CPU, and returns whether any thread may be asleep. */
static bool prepare_notify(struct lull_event_layout *self)
{
    lull_notifier_record(&self->notifier);
    /* Orders the caller's store to the condition before the check for sleeping threads. */
    lull_fence();
    return lull_eventcount_has_sleepers(&self->eventcount);
}

void lull_event_notify(lull_event *event)
{
    struct lull_event_layout *self = (struct lull_event_layout *)event;
    if (prepare_notify(self)) {
        lull_eventcount_wake_all(&self->eventcount);
    }
}

void lull_event_notify_one(lull_event *event)
{
    struct lull_event_layout *self = (struct lull_event_layout *)event;
    if (prepare_notify(self)) {
        lull_eventcount_wake_one(&self->eventcount);
    }
}

int lull_event_wait(lull_event *event, lull_ready_fn ready, void *arg, uint64_t deadline)
{
    if (!lull_event_is_valid(event)) {
        return lull_fail_bad_event();
    }
    if (ready == NULL) {
        return lull_fail_no_condition();
    }
    if (lull_would_deadlock(deadline)) {
        return ready(arg) ? 0 : lull_fail_in_callback();
    }
    return lull_wait_until(ready, arg, lull_event_wait_options(event, (uintptr_t)ready, deadline));
}
