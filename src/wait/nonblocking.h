/*
 * Support for polls that must not block. The program may be doing work between its polls, however
 * short the gaps are, so the thread never sleeps. It only yields to other participants on its CPU,
 * since it may be waiting for one of them. It yields rarely enough to cost real work only a few
 * percent.
 */
#ifndef LULL_WAIT_NONBLOCKING_H
#define LULL_WAIT_NONBLOCKING_H

#include "wait/wait.h"

/* The state of one thread. All zeroes is the initial state. */
struct lull_poller {
    unsigned polls_left; /* polls until the next check */
    unsigned polls;      /* polls between the last two checks */
    uint64_t checked_at;
};

/* Call it after each poll. If it returns true, call lull_poller_check(). */
static inline bool lull_poller_is_due(struct lull_poller *poller)
{
    return poller->polls_left-- == 0;
}

/*
 * Stamps the occupancy table, and yields if that helps. A caller that does its own yielding passes
 * false for `may_yield`.
 */
void lull_poller_check(struct lull_poller *poller, bool may_yield);

#endif
