/* Descriptors are level-triggered, use poll(2)'s bits, and run one callback at a time. */
#include "engine/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static void record_events(lull_descriptor *descriptor, unsigned events, void *last)
{
    (void)descriptor;
    *(unsigned *)last = events;
}

static unsigned events_in_a_pass(unsigned *last)
{
    *last = 0;
    full_pass();
    return *last;
}

static void events_are_those_of_poll(void **state)
{
    (void)state;
    int ends[2];
    unsigned last = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    lull_descriptor *descriptor = add_descriptor(
        (lull_descriptor_options){.ready = record_events, .arg = &last, .fd = ends[0]});
    assert_int_equal(events_in_a_pass(&last), 0);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_int_equal(events_in_a_pass(&last), POLLIN);
    assert_int_equal(events_in_a_pass(&last), POLLIN);
    assert_int_equal(lull_descriptor_set_events(descriptor, POLLOUT), 0);
    assert_int_equal(events_in_a_pass(&last), POLLOUT);
    assert_int_equal(lull_descriptor_set_events(descriptor, POLLIN | POLLOUT | POLLPRI | POLLRDHUP),
                     0);
    assert_int_equal(shutdown(ends[1], SHUT_WR), 0);
    assert_int_equal(events_in_a_pass(&last), POLLIN | POLLOUT | POLLRDHUP);
    assert_int_equal(lull_descriptor_set_events(descriptor, 0), 0);
    assert_int_equal(events_in_a_pass(&last), 0);
    close(ends[1]);
    assert_int_equal(events_in_a_pass(&last), POLLHUP);
    lull_descriptor_remove(descriptor);
    assert_int_equal(events_in_a_pass(&last), 0);
    assert_int_equal(close(ends[0]), 0);
}

static void errors_are_reported_without_being_requested(void **state)
{
    (void)state;
    int ends[2];
    unsigned last = 0;
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    lull_descriptor *descriptor = add_descriptor(
        (lull_descriptor_options){.ready = record_events, .arg = &last, .fd = ends[1]});
    close(ends[0]);
    assert_int_equal(events_in_a_pass(&last), POLLERR);
    lull_descriptor_remove(descriptor);
    close(ends[1]);
}

static void check_refused(lull_descriptor_options options, int error, const char *word)
{
    atomic_uint calls = 0;
    options.size = sizeof options;
    options.arg = &calls;
    options.release = count_call;
    CHECK_ERROR(lull_descriptor_add(engine, &options, NULL), error, word);
    full_pass();
    assert_int_equal(calls, 0);
}

static void a_refused_descriptor_is_never_called(void **state)
{
    (void)state;
    int fd = event_fd_create();
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    event_fd_signal(fd);
    check_refused((lull_descriptor_options){.fd = fd}, -EINVAL, "ready");
    check_refused(
        (lull_descriptor_options){.ready = count_ready, .fd = fd, .flags = UINT64_C(1) << 40},
        -EINVAL, "flag");
    check_refused((lull_descriptor_options){.ready = count_ready, .fd = fd, .events = 1U << 31},
                  -EINVAL, "event");
    check_refused((lull_descriptor_options){.ready = count_ready, .fd = -1}, -EBADF, "-1");
    check_refused((lull_descriptor_options){.ready = count_ready, .fd = file}, -EPERM, "");

    atomic_uint calls = 0;
    lull_descriptor *first =
        add_descriptor((lull_descriptor_options){.ready = count_ready, .arg = &calls, .fd = fd});
    check_refused((lull_descriptor_options){.ready = count_ready, .fd = fd}, -EEXIST, "");
    CHECK_ERROR(lull_descriptor_set_events(first, 1U << 31), -EINVAL, "event");
    full_pass();
    assert_int_equal(calls, 2);
    lull_descriptor_remove(first);
    close(fd);
    close(file);
}

enum {
    MANY = 300
};

static void none_of_many_is_starved(void **state)
{
    (void)state;
    static atomic_uint calls[MANY];
    lull_descriptor *descriptors[MANY];
    int fds[MANY];
    for (unsigned index = 0; index < MANY; index++) {
        fds[index] = event_fd_create();
        event_fd_signal(fds[index]);
        atomic_store(&calls[index], 0);
        descriptors[index] = add_descriptor((lull_descriptor_options){
            .ready = count_ready, .arg = &calls[index], .fd = fds[index]});
    }
    for (unsigned index = 0; index < MANY; index++) {
        progress_to(&calls[index], 3);
    }
    for (unsigned index = 0; index < MANY; index++) {
        lull_descriptor_remove(descriptors[index]);
        close(fds[index]);
    }
}

struct reopened {
    int fd;
    lull_descriptor *descriptor;
    atomic_uint rounds;
};

static void reopen(lull_descriptor *descriptor, unsigned events, void *arg)
{
    (void)events;
    struct reopened *reopened = arg;
    CHECK(descriptor == reopened->descriptor && event_fd_drain(reopened->fd) == 1);
    lull_descriptor_remove(descriptor);
    CHECK(close(reopened->fd) == 0);
    reopened->fd = event_fd_create();
    reopened->descriptor =
        add_descriptor((lull_descriptor_options){.ready = reopen, .arg = arg, .fd = reopened->fd});
    event_fd_signal(reopened->fd);
    count_call(&reopened->rounds);
}

static void a_callback_may_close_its_descriptor_and_reuse_the_number(void **state)
{
    (void)state;
    struct reopened reopened = {.fd = event_fd_create()};
    reopened.descriptor = add_descriptor(
        (lull_descriptor_options){.ready = reopen, .arg = &reopened, .fd = reopened.fd});
    event_fd_signal(reopened.fd);
    progress_to(&reopened.rounds, 50);
    lull_descriptor_remove(reopened.descriptor);
    close(reopened.fd);
}

static void changes_reach_a_sleeper(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    int fd = event_fd_create();
    struct test_team *team = start_waiters(3, &calls);
    test_team_await_sleep(team);
    lull_descriptor *descriptor = add_descriptor((lull_descriptor_options){
        .ready = count_ready, .arg = &calls, .fd = fd, .flags = LULL_DESCRIPTOR_HOT});
    test_team_await_sleep(team);
    assert_int_equal(calls, 0);
    assert_int_equal(lull_descriptor_set_events(descriptor, POLLOUT), 0);
    test_team_join(team);
    lull_descriptor_remove(descriptor);
    close(fd);
}

struct channel {
    int fd;
    atomic_uint signals;
    atomic_uint seen;
    atomic_uint closed;
};

/* Not atomic, so that TSan checks that callbacks on different threads are ordered. */
static unsigned total_signals;

static void drain_channel(lull_descriptor *descriptor, unsigned events, void *arg)
{
    (void)descriptor;
    struct channel *channel = arg;
    unsigned signals = event_fd_drain(channel->fd);
    /* If another thread's callback had consumed this event, a blocking read would hang here. */
    CHECK(events == POLLIN && signals > 0);
    uint64_t random = total_signals;
    test_random_pause(&random);
    total_signals += signals;
    atomic_fetch_add(&channel->signals, signals);
}

static void wait_on_channel(void *channels, unsigned index)
{
    struct channel *channel = (struct channel *)channels + index;
    while (!test_is_set(&channel->closed)) {
        progress_to(&channel->signals, atomic_load(&channel->seen) + 1);
        count_call(&channel->seen);
    }
}

static void each_waiter_is_woken_for_its_own_descriptor(void **state)
{
    enum {
        CHANNELS = 3
    };
    (void)state;
    struct channel channels[CHANNELS] = {0};
    lull_descriptor *descriptors[CHANNELS];
    for (unsigned index = 0; index < CHANNELS; index++) {
        channels[index].fd = event_fd_create();
        descriptors[index] = add_descriptor((lull_descriptor_options){
            .ready = drain_channel, .arg = &channels[index], .fd = channels[index].fd});
    }
    struct test_team *team = test_team_start(CHANNELS, wait_on_channel, channels);
    uint64_t random = test_seed(0);
    unsigned rounds = 0;
    total_signals = 0;
    for (struct test_budget budget = test_budget(150 * TEST_MS); test_budget_left(&budget);
         rounds++) {
        lull_descriptor_set_hot(descriptors[0], test_below(&random, 4) == 0);
        for (unsigned index = 0; index < CHANNELS; index++) {
            test_random_pause(&random);
            event_fd_signal(channels[index].fd);
        }
        for (unsigned index = 0; index < CHANNELS; index++) {
            test_await(&channels[index].seen, rounds + 1);
        }
    }
    for (unsigned index = 0; index < CHANNELS; index++) {
        atomic_store(&channels[index].closed, 1);
        event_fd_signal(channels[index].fd);
    }
    test_team_join(team);
    full_pass();
    assert_int_equal(total_signals, (rounds + 1) * CHANNELS);
    for (unsigned index = 0; index < CHANNELS; index++) {
        lull_descriptor_remove(descriptors[index]);
        close(channels[index].fd);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(events_are_those_of_poll),
        ENGINE_TEST(errors_are_reported_without_being_requested),
        ENGINE_TEST(a_refused_descriptor_is_never_called),
        ENGINE_TEST(none_of_many_is_starved),
        ENGINE_TEST(a_callback_may_close_its_descriptor_and_reuse_the_number),
        ENGINE_TEST(changes_reach_a_sleeper),
        ENGINE_TEST(each_waiter_is_woken_for_its_own_descriptor),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
