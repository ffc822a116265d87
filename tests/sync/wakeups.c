/* No wake-up is lost between threads, or between processes. A loss shows as a hang. */
#include "sync/pingpong.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void two_threads_pingpong(void **state)
{
    (void)state;
    struct pingpong pingpong;
    pingpong_init(&pingpong, 2, 0);
    test_team_run(2, pingpong_play, &pingpong);
}

static void two_threads_pingpong_without_pauses(void **state)
{
    (void)state;
    struct pingpong pingpong;
    pingpong_init(&pingpong, 2, 0);
    pingpong.pauses = false;
    test_team_run(2, pingpong_play, &pingpong);
}

static void two_threads_pingpong_without_notifying(void **state)
{
    (void)state;
    struct pingpong pingpong;
    pingpong_init(&pingpong, 2, 0);
    pingpong.notified = false;
    test_team_run(2, pingpong_play, &pingpong);
}

static void many_conditions_share_an_event(void **state)
{
    (void)state;
    struct pingpong pingpong;
    pingpong_init(&pingpong, 9, 0);
    test_team_run(9, pingpong_play, &pingpong);
}

enum {
    CONSUMERS = 5
};

struct tokens {
    lull_event event;
    atomic_uint offered;
    atomic_uint taken;
    atomic_uint closed;
    bool times_out;
};

struct consumer {
    struct tokens *tokens;
    bool took;
};

static bool take_token(void *arg)
{
    struct consumer *consumer = arg;
    consumer->took = test_take_one(&consumer->tokens->offered);
    return consumer->took || test_is_set(&consumer->tokens->closed);
}

/* A consumer that times out must not take a wake-up away from the others. */
static void take_tokens(void *arg, unsigned index)
{
    struct consumer consumer = {.tokens = arg};
    struct tokens *tokens = arg;
    uint64_t random = test_seed(index);
    while (!test_is_set(&tokens->closed)) {
        bool times_out = tokens->times_out && index > 0;
        uint64_t deadline =
            times_out ? lull_now() + test_below(&random, 200 * TEST_US) : LULL_FOREVER;
        int result = lull_event_wait(&tokens->event, take_token, &consumer, deadline);
        CHECK(result == 0 || (times_out && result == -ETIMEDOUT && !consumer.took));
        atomic_fetch_add(&tokens->taken, consumer.took);
        test_random_pause(&random);
    }
}

static void offer_tokens(bool times_out)
{
    struct tokens tokens = {.times_out = times_out};
    assert_int_equal(lull_event_init(&tokens.event, 0), 0);
    struct test_team *team = test_team_start(CONSUMERS, take_tokens, &tokens);
    uint64_t random = test_seed(CONSUMERS);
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
    struct consumer consumer = {.tokens = arg};
    CHECK(lull_event_wait(&consumer.tokens->event, take_token, &consumer, LULL_FOREVER) == 0);
}

/* Each consumer exits after one token, so every notify has to wake a different one. */
static void notify_one_in_a_burst_wakes_as_many(void **state)
{
    (void)state;
    struct tokens tokens = {0};
    assert_int_equal(lull_event_init(&tokens.event, 0), 0);
    uint64_t random = test_seed(0);
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        struct test_team *team = test_team_start(CONSUMERS, take_one_token, &tokens);
        test_sleep(test_below(&random, TEST_MS));
        for (unsigned index = 0; index < CONSUMERS; index++) {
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

static struct pingpong *map_pingpong(int memory)
{
    void *pingpong =
        mmap(NULL, sizeof(struct pingpong), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    CHECK(pingpong != MAP_FAILED);
    return pingpong;
}

static void play_at_another_address(void *arg)
{
    const struct player *player = arg;
    pingpong_play(map_pingpong(player->memory), player->index);
}

static void processes_pingpong(void **state)
{
    (void)state;
    for (unsigned players = 2; players <= 4; players += 2) {
        int memory = memfd_create("pingpong", MFD_CLOEXEC);
        assert_int_equal(ftruncate(memory, sizeof(struct pingpong)), 0);
        struct pingpong *pingpong = map_pingpong(memory);
        pingpong_init(pingpong, players, LULL_SHARED);
        pid_t children[4];
        for (unsigned index = 1; index < players; index++) {
            children[index] = test_fork(play_at_another_address, &(struct player){memory, index});
        }
        pingpong_play(pingpong, 0);
        for (unsigned index = 1; index < players; index++) {
            test_reap(children[index]);
        }
        test_shared_destroy(pingpong, sizeof *pingpong);
        close(memory);
    }
}

static void wait_until_killed(void *arg)
{
    struct pingpong *pingpong = arg;
    (void)lull_event_wait(&pingpong->event, test_never, NULL, LULL_FOREVER);
}

static void play_second(void *pingpong)
{
    pingpong_play(pingpong, 1);
}

static void a_shared_event_outlives_a_killed_waiter(void **state)
{
    (void)state;
    struct pingpong *pingpong = test_shared_create(sizeof *pingpong);
    pingpong_init(pingpong, 2, LULL_SHARED);
    pid_t victim = test_fork(wait_until_killed, pingpong);
    test_sleep(10 * TEST_MS);
    assert_int_equal(kill(victim, SIGKILL), 0);
    assert_int_equal(waitpid(victim, NULL, 0), victim);
    pid_t child = test_fork(play_second, pingpong);
    pingpong_play(pingpong, 0);
    test_reap(child);
    test_shared_destroy(pingpong, sizeof *pingpong);
}

int main(void)
{
    const struct CMUnitTest any_policy[] = {
        cmocka_unit_test(two_threads_pingpong),
        cmocka_unit_test(two_threads_pingpong_without_notifying),
        cmocka_unit_test(processes_pingpong),
    };
    const struct CMUnitTest with_sleepers[] = {
        cmocka_unit_test(two_threads_pingpong_without_pauses),
        cmocka_unit_test(many_conditions_share_an_event),
        cmocka_unit_test(notify_one_serves_every_token),
        cmocka_unit_test(notify_one_in_a_burst_wakes_as_many),
        cmocka_unit_test(a_shared_event_outlives_a_killed_waiter),
    };
    return TEST_RUN_UNDER("auto sleep yield spin", any_policy) +
           TEST_RUN_UNDER("auto sleep", with_sleepers);
}
