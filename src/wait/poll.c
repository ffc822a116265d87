/* The waits that have no notifier: polling a condition, sleeping, and polling descriptors. */
#include "wait/poll.h"

#include "wait/idle.h"
#include "wait/sleep_hook.h"

int lull_poll_until(lull_ready_fn ready, void *arg, uint64_t deadline)
{
    if (ready == NULL) {
        return lull_fail_no_condition();
    }
    if (lull_would_deadlock(deadline)) {
        return ready(arg) ? 0 : lull_fail_in_callback();
    }
    return lull_wait_on(NULL, ready, arg, deadline);
}

void lull_poll_forever(lull_ready_fn ready, void *arg)
{
    lull_wait_on(NULL, ready, arg, LULL_FOREVER);
}

void lull_sleep_until(uint64_t deadline)
{
    static const atomic_bool never_set;
    lull_park(&(struct lull_eventcount){0}, &never_set, deadline);
}

struct descriptor_poll {
    struct pollfd *fds;
    size_t count;
    const struct timespec *timeout;
    int ready;
};

static void poll_once(void *arg)
{
    struct descriptor_poll *call = arg;
    call->ready = ppoll(call->fds, call->count, call->timeout, NULL);
}

int lull_poll_descriptors(struct pollfd *fds, size_t count, uint64_t deadline)
{
    for (;;) {
        uint64_t now = lull_now();
        struct timespec timeout = lull_timespec(lull_sub_time(deadline, now));
        struct descriptor_poll call = {fds, count, deadline == LULL_FOREVER ? NULL : &timeout, 0};
        if (now < deadline) {
            lull_sleep_through_hook(poll_once, NULL, &call);
        } else {
            poll_once(&call);
        }
        int ready = call.ready;
        if (ready > 0) {
            return ready;
        }
        if (ready < 0 && errno != EINTR) {
            return lull_fail_errno("wait for a descriptor");
        }
        if (ready == 0 && now >= deadline) {
            return lull_fail_timeout();
        }
    }
}
