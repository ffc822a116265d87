#include "wait/nonblocking.h"

#include "clock/clock.h"
#include "trace/counters.h"
#include "wait/mode.h"

#include <sched.h>

enum {
    MOST_POLLS = 1024
};

static bool should_yield(struct lull_occupancy_row *row, uint64_t now)
{
    /* Either of those would keep the CPU for far longer than this thread has had it. */
    return lull_participant_shares_cpu(&lull_wait_thread.participant, now) &&
           !lull_foreign_load_is_present(&row->foreign_load, now) &&
           !lull_occupancy_is_computing(row, now) && lull_wait_get_mode() != LULL_WAIT_SPIN;
}

void lull_poller_check(struct lull_poller *poller, bool may_yield)
{
    struct lull_participant *self = &lull_wait_thread.participant;
    struct lull_occupancy_row *row = lull_occupancy_row(sched_getcpu());
    uint64_t now = lull_now();
    /* It at most doubles, since a few quick polls in a row may be followed by long work. */
    uint64_t fitting = poller->polls * LULL_TURN_NS / lull_max(now - poller->checked_at, 1);
    fitting = lull_min(fitting, lull_min(2 * (uint64_t)poller->polls, MOST_POLLS));
    poller->polls = (unsigned)lull_max(fitting, 1);
    poller->polls_left = poller->polls - 1;

    lull_participant_block(self);
    lull_participant_stamp(self, row, now);
    if (may_yield && should_yield(row, now)) {
        uint64_t start = now;
        sched_yield();
        now = lull_now();
        lull_count(LULL_COUNTER_YIELDS, 1);
        lull_count(LULL_COUNTER_YIELD_NS, now - start);
        lull_participant_yielded(self, row, now);
    }
    lull_participant_work(self, now);
    poller->checked_at = now;
}
