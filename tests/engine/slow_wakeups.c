/*
 * How one waiter adapts to the cost of a wake-up, when only its source's own descriptor wakes it.
 * The machine is simulated, and time passes only in polls and sleeps, so every run is the same.
 */
#include "engine/fake_clock.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define POLL_NS (TEST_US / 4)
#define QUICK_WAKE_NS (5 * TEST_US)
#define SLOW_WAKE_NS (150 * TEST_US)

enum {
    ROUNDS = 1000
};

static uint64_t wake_ns;
static uint64_t event_time;
static uint64_t timeout_time;
static unsigned sleeps;
static unsigned timeouts_set;

TEST_WRAP(int, timerfd_settime,
          (int fd, int flags, const struct itimerspec *setting, struct itimerspec *old))
{
    (void)fd;
    (void)flags;
    (void)old;
    timeout_time =
        (uint64_t)setting->it_value.tv_sec * TEST_SECOND + (uint64_t)setting->it_value.tv_nsec;
    timeouts_set++;
    return 0;
}

TEST_WRAP(int, epoll_wait, (int fd, struct epoll_event *events, int most, int timeout_ms))
{
    (void)fd;
    (void)events;
    (void)most;
    if (timeout_ms != 0) {
        uint64_t end =
            timeout_time > fake_now && timeout_time < event_time ? timeout_time : event_time;
        advance(end - fake_now + wake_ns);
        sleeps++;
    }
    return 0;
}

TEST_WRAP(bool, lull_quota_grants, (uint64_t now, uint64_t ns))
{
    (void)now;
    (void)ns;
    return true;
}

static int poll_for_event(lull_source *source, void *handled)
{
    (void)source;
    advance(POLL_NS);
    if (fake_now < event_time) {
        return 0;
    }
    event_time = LULL_FOREVER;
    count_call(handled);
    return 1;
}

static int arm_nothing(void *arg)
{
    (void)arg;
    return 0;
}

/*
 * Each event comes `gap_ns` after the last was handled. With `peer_sleeps_too`, the peer sleeps
 * whenever this thread did, and its wake-up adds to the gap.
 */
static void run(uint64_t gap_ns, bool peer_sleeps_too)
{
    atomic_uint handled = 0;
    int fd = event_fd_create();
    lull_source *source = add_source((lull_source_options){
        .arg = &handled, .poll = poll_for_event, .arm = arm_nothing, .fd = fd});
    sleeps = 0;
    timeouts_set = 0;
    bool has_slept = true;
    for (unsigned round = 1; round <= ROUNDS; round++) {
        unsigned sleeps_before = sleeps;
        event_time = fake_now + gap_ns + (peer_sleeps_too && has_slept ? wake_ns : 0);
        progress_to(&handled, round);
        has_slept = sleeps != sleeps_before;
    }
    lull_source_remove(source);
    close(fd);
}

static void a_ping_pong_returns_to_spinning(void **state)
{
    (void)state;
    wake_ns = SLOW_WAKE_NS;
    run(TEST_US, true);
    assert_in_range(sleeps, 1, ROUNDS / 5);
}

/* After the slow wake-ups above, a spin budget that never shrank would outlast these gaps. */
static void a_stream_sleeps_again_once_wake_ups_are_quick(void **state)
{
    (void)state;
    wake_ns = QUICK_WAKE_NS;
    run(600 * TEST_US, false);
    run(100 * TEST_US, false);
    assert_in_range(sleeps, ROUNDS, ROUNDS + ROUNDS / 50);
}

/* These gaps are like those of a peer on another host. A smaller spin budget would miss them. */
static void quick_wake_ups_leave_room_for_a_round_trip(void **state)
{
    (void)state;
    wake_ns = QUICK_WAKE_NS;
    run(600 * TEST_US, false);
    run(40 * TEST_US, false);
    assert_in_range(sleeps, 0, 2);
}

static void long_sleeps_are_never_cut_short(void **state)
{
    (void)state;
    wake_ns = SLOW_WAKE_NS;
    run(2 * TEST_MS, false);
    run(2 * TEST_MS, false);
    assert_int_equal(sleeps, ROUNDS);
    assert_int_equal(timeouts_set, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_ping_pong_returns_to_spinning),
        ENGINE_TEST(a_stream_sleeps_again_once_wake_ups_are_quick),
        ENGINE_TEST(quick_wake_ups_leave_room_for_a_round_trip),
        ENGINE_TEST(long_sleeps_are_never_cut_short),
    };
    return TEST_RUN_UNDER("auto", tests);
}
