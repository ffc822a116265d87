/* The public waiter: a wait whose loop the caller writes. */
#include "sync/event.h"

struct __attribute__((may_alias)) waiter {
    struct lull_wait wait;
    bool has_bad_event;
    bool has_progressed;
};

_Static_assert(sizeof(struct waiter) <= sizeof(lull_waiter), "the public type holds this one");

void lull_waiter_begin(lull_waiter *waiter, lull_event *event, uint64_t deadline)
{
    struct waiter *self = (struct waiter *)waiter;
    uintptr_t call_site = (uintptr_t)__builtin_return_address(0);
    self->has_bad_event = event != NULL && !lull_event_is_valid(event);
    self->has_progressed = false;
    if (event != NULL) {
        lull_wait_begin(&self->wait, lull_event_wait_options(event, call_site, deadline));
    } else {
        lull_wait_begin(&self->wait,
                        (struct lull_wait_options){.deadline = deadline, .site = call_site});
    }
}

int lull_waiter_idle(lull_waiter *waiter)
{
    struct waiter *self = (struct waiter *)waiter;
    struct lull_wait *wait = &self->wait;
    if (wait->stage == LULL_STAGE_FRESH) {
        uint64_t deadline = wait->options.deadline;
        if (self->has_bad_event) {
            return lull_fail_bad_event();
        }
        if (deadline == 0) {
            return lull_fail_timeout();
        }
        if (lull_in_callback()) {
            return lull_fail_in_callback();
        }
        /* An optimistic spin reads no clock, so a steady stream of work would hide the deadline. */
        if (self->has_progressed && deadline != LULL_FOREVER && !wait->expired &&
            lull_now() >= deadline) {
            wait->expired = true;
            return 0;
        }
    }
    return lull_wait_idle(wait);
}

void lull_waiter_progress(lull_waiter *waiter)
{
    struct waiter *self = (struct waiter *)waiter;
    self->has_progressed = true;
    lull_wait_end(&self->wait);
}

void lull_waiter_end(lull_waiter *waiter)
{
    lull_wait_end(&((struct waiter *)waiter)->wait);
}
