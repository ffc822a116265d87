/* The players of tests/sync/pingpong.h. */
#include "sync/pingpong.h"

void pingpong_init(struct pingpong *pingpong, unsigned players, unsigned event_flags)
{
    *pingpong = (struct pingpong){
        .players = players, .notified = true, .pauses = true, .budget = test_budget(100 * TEST_MS)};
    CHECK(lull_event_init(&pingpong->event, event_flags) == 0);
}

static void await_turn(struct pingpong *pingpong, unsigned turn)
{
    struct test_threshold threshold = {&pingpong->turn, turn};
    if (pingpong->notified) {
        CHECK(lull_event_wait(&pingpong->event, test_threshold_reached, &threshold, LULL_FOREVER) ==
              0);
    } else {
        CHECK(lull_poll_until(test_threshold_reached, &threshold, LULL_FOREVER) == 0);
    }
}

void pingpong_play(void *arg, unsigned player)
{
    struct pingpong *pingpong = arg;
    uint64_t random = test_seed(player);
    bool over = false;
    for (unsigned turn = player; !over; turn += pingpong->players) {
        await_turn(pingpong, turn);
        CHECK(pingpong->hits++ == turn);
        over = pingpong->over || !test_budget_left(&pingpong->budget);
        pingpong->over = over;
        if (pingpong->pauses) {
            test_random_pause(&random);
        }
        /* This is no stronger than lull/wait.h requires, so the fence must come from lull. */
        atomic_store_explicit(&pingpong->turn, turn + 1, memory_order_release);
        if (pingpong->notified) {
            lull_event_notify(&pingpong->event);
        }
        if (pingpong->pauses) {
            test_random_pause(&random);
        }
    }
}
