/*
 * Ping-pong between any number of players, who take turns in a fixed order. No player has a
 * deadline and nothing else wakes them, so one lost wake-up makes the test hang.
 */
#ifndef LULL_TESTS_SYNC_PINGPONG_H
#define LULL_TESTS_SYNC_PINGPONG_H

#include "support/support.h"

#include <lull/lull.h>

struct pingpong {
    lull_event event;
    atomic_uint turn;
    unsigned hits; /* not atomic, so that TSan checks that the waits order it */
    unsigned players;
    bool over;
    bool notified;
    bool pauses;
    struct test_budget budget;
};

void pingpong_init(struct pingpong *pingpong, unsigned players, unsigned event_flags);
void pingpong_play(void *arg, unsigned player);

#endif
