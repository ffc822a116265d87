/* What the io_uring adapter needs only for particular versions of liburing or of Linux. */
#ifndef LULL_ADAPTERS_URING_WORKAROUNDS_H
#define LULL_ADAPTERS_URING_WORKAROUNDS_H

#include <liburing.h>

/* liburing 2.3 does not define this flag, but a newer kernel can set up a ring with it. */
#ifndef IORING_SETUP_CQE_MIXED
#define IORING_SETUP_CQE_MIXED (1U << 18)
#endif

/*
 * Linux 6.13 and later: entering the kernel to get events runs only 20 items of a ring's deferred
 * work. Those need not complete anything, and the items that are left do not signal the eventfd, so
 * a thread that then slept could miss a completion. A wait for one completion, even with a timeout
 * of zero, instead goes on until there is one or no work is left.
 *
 * Returns as io_uring_enter(2) does, with a negative errno, and -ETIME if nothing completed.
 */
static inline int lull_uring_drain_deferred_work(int ring_fd)
{
    struct __kernel_timespec no_time = {0};
    struct io_uring_getevents_arg limit = {.ts = (uintptr_t)&no_time};
    return io_uring_enter2((unsigned)ring_fd, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                           (void *)&limit, sizeof limit);
}

#endif
