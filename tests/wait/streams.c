/* No wake-up is lost between threads, or between processes. A loss shows as a hang. */
#include "wait/rally.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void two_threads_rally(void **state)
{
    (void)state;
    struct rally rally;
    rally_init(&rally, 2, 0);
    test_team_run(2, rally_play, &rally);
}

static void two_threads_rally_without_pauses(void **state)
{
    (void)state;
    struct rally rally;
    rally_init(&rally, 2, 0);
    rally.pauses = false;
    test_team_run(2, rally_play, &rally);
}

static void two_threads_rally_without_notifying(void **state)
{
    (void)state;
    struct rally rally;
    rally_init(&rally, 2, 0);
    rally.notified = false;
    test_team_run(2, rally_play, &rally);
}

static void many_conditions_share_an_event(void **state)
{
    (void)state;
    struct rally rally;
    rally_init(&rally, 9, 0);
    test_team_run(9, rally_play, &rally);
}

enum {
    TAKERS = 5
};

struct tokens {
    lull_event event;
    atomic_uint offered;
    atomic_uint taken;
    atomic_uint closed;
    bool impatient;
};

struct taker {
    struct tokens *tokens;
    bool took;
};

static bool take_token(void *arg)
{
    struct taker *taker = arg;
    taker->took = test_take_one(&taker->tokens->offered);
    return taker->took || test_is_set(&taker->tokens->closed);
}

/* An impatient taker that times out and stays away must not carry off a wake-up with it. */
static void take_tokens(void *arg, unsigned index)
{
    struct taker taker = {.tokens = arg};
    struct tokens *tokens = arg;
    uint64_t random = test_seed(index);
    while (!test_is_set(&tokens->closed)) {
        bool impatient = tokens->impatient && index > 0;
        uint64_t deadline =
            impatient ? lull_now() + test_below(&random, 200 * TEST_US) : LULL_FOREVER;
        int result = lull_event_wait(&tokens->event, take_token, &taker, deadline);
        CHECK(result == 0 || (impatient && result == -ETIMEDOUT && !taker.took));
        atomic_fetch_add(&tokens->taken, taker.took);
        test_random_pause(&random);
    }
}

static void offer_tokens(bool impatient)
{
    struct tokens tokens = {.impatient = impatient};
    assert_int_equal(lull_event_init(&tokens.event, 0), 0);
    struct test_team *team = test_team_start(TAKERS, take_tokens, &tokens);
    uint64_t random = test_seed(TAKERS);
    unsigned total = 0;
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        for (uint64_t burst = 1 + test_below(&random, 3); burst > 0; burst--, total++) {
            atomic_fetch_add_explicit(&tokens.offered, 1, memory_order_release);
            lull_event_notify_one(&tokens.event);
        }
        test_await(&tokens.taken, total);
        test_random_pause(&random);
    }
    atomic_store(&tokens.closed, 1);
    lull_event_notify(&tokens.event);
    test_team_join(team);
    assert_int_equal(tokens.taken, total);
}

static void notify_one_serves_every_token(void **state)
{
    (void)state;
    offer_tokens(false);
    offer_tokens(true);
}

static void take_one_token(void *arg, unsigned index)
{
    (void)index;
    struct taker taker = {.tokens = arg};
    CHECK(lull_event_wait(&taker.tokens->event, take_token, &taker, LULL_FOREVER) == 0);
}

/* Each taker leaves with its token, so every call has to wake another one. */
static void notify_one_in_a_burst_wakes_as_many(void **state)
{
    (void)state;
    struct tokens tokens = {0};
    assert_int_equal(lull_event_init(&tokens.event, 0), 0);
    uint64_t random = test_seed(0);
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        struct test_team *team = test_team_start(TAKERS, take_one_token, &tokens);
        test_sleep(test_below(&random, TEST_MS));
        for (unsigned index = 0; index < TAKERS; index++) {
            atomic_fetch_add_explicit(&tokens.offered, 1, memory_order_release);
            lull_event_notify_one(&tokens.event);
        }
        test_team_join(team);
    }
    assert_int_equal(tokens.offered, 0);
}

struct player {
    int memory;
    unsigned index;
};

static struct rally *map_rally(int memory)
{
    void *rally = mmap(NULL, sizeof(struct rally), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    CHECK(rally != MAP_FAILED);
    return rally;
}

static void play_at_another_address(void *arg)
{
    const struct player *player = arg;
    rally_play(map_rally(player->memory), player->index);
}

static void processes_rally(void **state)
{
    (void)state;
    for (unsigned players = 2; players <= 4; players += 2) {
        int memory = memfd_create("rally", MFD_CLOEXEC);
        assert_int_equal(ftruncate(memory, sizeof(struct rally)), 0);
        struct rally *rally = map_rally(memory);
        rally_init(rally, players, LULL_SHARED);
        pid_t children[4];
        for (unsigned index = 1; index < players; index++) {
            children[index] = test_fork(play_at_another_address, &(struct player){memory, index});
        }
        rally_play(rally, 0);
        for (unsigned index = 1; index < players; index++) {
            test_reap(children[index]);
        }
        test_shared_destroy(rally, sizeof *rally);
        close(memory);
    }
}

static void wait_until_killed(void *arg)
{
    struct rally *rally = arg;
    (void)lull_event_wait(&rally->event, test_never, NULL, LULL_FOREVER);
}

static void play_second(void *rally)
{
    rally_play(rally, 1);
}

static void a_shared_event_outlives_a_killed_waiter(void **state)
{
    (void)state;
    struct rally *rally = test_shared_create(sizeof *rally);
    rally_init(rally, 2, LULL_SHARED);
    pid_t victim = test_fork(wait_until_killed, rally);
    test_sleep(10 * TEST_MS);
    assert_int_equal(kill(victim, SIGKILL), 0);
    assert_int_equal(waitpid(victim, NULL, 0), victim);
    pid_t child = test_fork(play_second, rally);
    rally_play(rally, 0);
    test_reap(child);
    test_shared_destroy(rally, sizeof *rally);
}

int main(void)
{
    const struct CMUnitTest everywhere[] = {
        cmocka_unit_test(two_threads_rally),
        cmocka_unit_test(two_threads_rally_without_notifying),
        cmocka_unit_test(processes_rally),
    };
    const struct CMUnitTest with_sleepers[] = {
        cmocka_unit_test(two_threads_rally_without_pauses),
        cmocka_unit_test(many_conditions_share_an_event),
        cmocka_unit_test(notify_one_serves_every_token),
        cmocka_unit_test(notify_one_in_a_burst_wakes_as_many),
        cmocka_unit_test(a_shared_event_outlives_a_killed_waiter),
    };
    return TEST_RUN_UNDER("auto sleep yield spin", everywhere) +
           TEST_RUN_UNDER("auto sleep", with_sleepers);
}
