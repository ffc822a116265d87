/* The periodic check of a thread that makes nonblocking polls. */
#include "wait/nonblocking.h"

#include "wait/mode.h"

#include <sched.h>

enum {
    MAX_POLLS = 1024
};

static bool should_yield(struct lull_occupancy_row *row, uint64_t now)
{
    /* Foreign load or a computing thread would keep the CPU far longer than this thread has. */
    return lull_participant_shares_cpu(&lull_wait_thread.participant, now) &&
           !lull_foreign_load_is_present(&row->foreign_load, now) &&
           !lull_occupancy_is_computing(row, now) && lull_wait_get_mode() != LULL_WAIT_SPIN;
}

void lull_poller_check(struct lull_poller *poller, bool may_yield)
{
    struct lull_participant *self = &lull_wait_thread.participant;
    struct lull_occupancy_row *row = lull_occupancy_row(sched_getcpu());
    uint64_t now = lull_now();
    /*
     * Aim for one check per quantum. The number of polls at most doubles, because a few quick polls
     * may be followed by long work.
     */
    uint64_t next_polls = poller->polls * LULL_QUANTUM_NS / lull_max(now - poller->checked_at, 1);
    next_polls = lull_min(next_polls, lull_min(2 * (uint64_t)poller->polls, MAX_POLLS));
    poller->polls = (unsigned)lull_max(next_polls, 1);
    poller->polls_left = poller->polls - 1;

    lull_participant_may_block(self);
    lull_participant_stamp(self, row, now);
    if (may_yield && should_yield(row, now)) {
        now = lull_wait_yield(row, now);
    }
    lull_participant_begin_work(self, now);
    poller->checked_at = now;
}
