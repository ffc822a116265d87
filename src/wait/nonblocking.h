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

/* After each poll. If it is true, call lull_poller_check(). */
static inline bool lull_poller_is_due(struct lull_poller *poller)
{
    return poller->polls_left-- == 0;
}

/* A caller that does its own yielding still has the thread entered in the occupancy table. */
void lull_poller_check(struct lull_poller *poller, bool may_yield);

#endif
