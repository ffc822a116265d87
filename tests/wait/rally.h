/*
 * A ball that goes round a ring of players. Nothing else wakes them and none has a deadline, so one
 * lost wake-up stops the rally for good.
 */
#ifndef LULL_TESTS_WAIT_RALLY_H
#define LULL_TESTS_WAIT_RALLY_H

#include "support/support.h"

#include <lull/lull.h>

struct rally {
    lull_event event;
    atomic_uint turn;
    unsigned hits; /* plain, so that TSan checks that the waits order it */
    unsigned players;
    bool over;
    bool notified;
    bool pauses;
    struct test_budget budget;
};

void rally_init(struct rally *rally, unsigned players, unsigned event_flags);
void rally_play(void *arg, unsigned player);

#endif
