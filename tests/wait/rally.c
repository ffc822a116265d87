#include "wait/rally.h"

void rally_init(struct rally *rally, unsigned players, unsigned event_flags)
{
    *rally = (struct rally){
        .players = players, .notified = true, .pauses = true, .budget = test_budget(100 * TEST_MS)};
    CHECK(lull_event_init(&rally->event, event_flags) == 0);
}

static void await_turn(struct rally *rally, unsigned turn)
{
    struct test_threshold goal = {&rally->turn, turn};
    if (rally->notified) {
        CHECK(lull_event_wait(&rally->event, test_threshold_reached, &goal, LULL_FOREVER) == 0);
    } else {
        CHECK(lull_poll_until(test_threshold_reached, &goal, LULL_FOREVER) == 0);
    }
}

void rally_play(void *arg, unsigned player)
{
    struct rally *rally = arg;
    uint64_t random = test_seed(player);
    bool over = false;
    for (unsigned turn = player; !over; turn += rally->players) {
        await_turn(rally, turn);
        CHECK(rally->hits++ == turn);
        over = rally->over || !test_budget_left(&rally->budget);
        rally->over = over;
        if (rally->pauses) {
            test_random_pause(&random);
        }
        /* No stronger than the header asks for, so that the fence has to be lull's. */
        atomic_store_explicit(&rally->turn, turn + 1, memory_order_release);
        if (rally->notified) {
            lull_event_notify(&rally->event);
        }
        if (rally->pauses) {
            test_random_pause(&random);
        }
    }
}
