/* Waits that nobody notifies. */
#include "wait/poll.h"

#include "wait/idle.h"

static int poll_until(lull_ready_fn ready, void *arg, uint64_t deadline)
{
    return lull_wait_until(
        ready, arg, (struct lull_wait_options){.deadline = deadline, .site = (uintptr_t)ready});
}

int lull_poll_until(lull_ready_fn ready, void *arg, uint64_t deadline)
{
    if (ready == NULL) {
        return lull_fail_no_condition();
    }
    if (lull_would_deadlock(deadline)) {
        return lull_fail_in_callback();
    }
    return poll_until(ready, arg, deadline);
}

void lull_poll_forever(lull_ready_fn ready, void *arg)
{
    poll_until(ready, arg, LULL_FOREVER);
}

void lull_sleep_until(uint64_t deadline)
{
    struct lull_wait waiter = {.now = lull_now()};
    _Atomic uint32_t unchanging = 0;
    while (waiter.now < deadline) {
        lull_wait_sleep(&waiter, &unchanging, 0, false, deadline);
    }
}

int lull_poll_descriptors(struct pollfd *fds, size_t count, uint64_t deadline)
{
    for (;;) {
        uint64_t now = lull_now();
        struct timespec timeout = lull_timespec(deadline > now ? deadline - now : 0);
        int ready = ppoll(fds, count, deadline == LULL_FOREVER ? NULL : &timeout, NULL);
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
