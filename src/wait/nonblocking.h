/*
 * Polls that must not block. The program may be working between them, however little time that
 * takes, so the thread never sleeps. It only takes turns with other participants on its CPU, which
 * it may be waiting for, and only so often that work loses a few percent to it.
 */
#ifndef LULL_WAIT_NONBLOCKING_H
#define LULL_WAIT_NONBLOCKING_H

#include "wait/wait.h"

/* A thread's own. All zeroes is its first state. */
struct lull_poller {
    unsigned polls_left; /* before the next check */
    unsigned polls;      /* between the last two */
    uint64_t checked_at;
};

void lull_poller_check(struct lull_poller *poller, enum lull_baseline baseline);

/* After each poll. With LULL_BASELINE_YIELD the caller does its own yielding. */
static inline void lull_poller_step(struct lull_poller *poller, enum lull_baseline baseline)
{
    if (LULL_UNLIKELY(poller->polls_left-- == 0)) {
        lull_poller_check(poller, baseline);
    }
}

#endif
