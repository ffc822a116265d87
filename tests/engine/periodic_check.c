/* How often passes read the clock and poll each kind of work, counted on a fake clock. */
#include "engine/fake_clock.h"
#include "support/kernel.h"

#include <unistd.h>

#define BUSY_NS UINT64_C(10)
#define SPARSE_NS (10 * TEST_US)

static void make_passes(unsigned count, uint64_t gap_ns)
{
    for (unsigned pass = 0; pass < count; pass++) {
        advance(gap_ns);
        CHECK(lull_progress(engine) >= 0);
    }
}

static void leave_sparse_mode(void)
{
    make_passes(32, BUSY_NS);
}

static void replace_engine(const lull_engine_options *options)
{
    lull_engine_destroy(engine);
    CHECK(lull_engine_create(options, &engine) == 0);
}

static lull_descriptor *add_counting_descriptor(int fd, atomic_uint *calls)
{
    return add_descriptor((lull_descriptor_options){.ready = count_ready, .arg = calls, .fd = fd});
}

static void a_busy_loop_reads_the_clock_once_in_eight_passes(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    int fd = event_fd_create();
    for (int counter = 0; counter < 2; counter++) {
        ticks_are_a_counter = counter;
        replace_engine(NULL);
        add_source((lull_source_options){.poll = count_poll, .arg = &calls});
        add_timer((lull_timer_options){.fire = count_fire, .deadline = fake_now + TEST_SECOND});
        lull_descriptor *descriptor = add_counting_descriptor(fd, &calls);
        leave_sparse_mode();
        tick_reads = 0;
        now_reads = 0;
        unsigned kernel_calls = test_all_calls();
        make_passes(80000, BUSY_NS);
        assert_in_range(tick_reads, 1, 10000);
        /* That was 40 of the descriptors' intervals, and each check reads the clock once. */
        assert_in_range(test_all_calls() - kernel_calls, 39, 41);
        assert_in_range(now_reads, 0, counter ? 41 : 0);
        lull_descriptor_remove(descriptor);
    }
    close(fd);
}

static void the_descriptors_interval_can_be_set(void **state)
{
    (void)state;
    replace_engine(&(lull_engine_options){.size = sizeof(lull_engine_options),
                                          .descriptor_interval_ns = 5 * TEST_MS});
    atomic_uint calls = 0;
    int fd = event_fd_create();
    event_fd_signal(fd);
    lull_descriptor *descriptor = add_counting_descriptor(fd, &calls);
    leave_sparse_mode();
    atomic_store(&calls, 0);
    make_passes(51000, TEST_US);
    assert_int_equal(calls, 10);
    lull_descriptor_remove(descriptor);
    close(fd);
}

static void a_hot_descriptor_is_checked_on_every_pass(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    int fd = event_fd_create();
    event_fd_signal(fd);
    lull_descriptor *descriptor = add_descriptor((lull_descriptor_options){
        .ready = count_ready, .arg = &calls, .fd = fd, .flags = LULL_DESCRIPTOR_HOT});
    leave_sparse_mode();
    for (int round = 0; round < 4; round++) {
        bool hot = round % 2 == 0;
        atomic_store(&calls, 0);
        make_passes(100, BUSY_NS);
        assert_int_equal(calls, hot ? 100 : 0);
        lull_descriptor_set_hot(descriptor, !hot);
        lull_descriptor_set_hot(descriptor, !hot);
    }
    lull_descriptor_remove(descriptor);
    unsigned kernel_calls = test_all_calls();
    make_passes(100, BUSY_NS);
    assert_int_equal(test_all_calls(), kernel_calls);
    close(fd);
}

static _Thread_local unsigned low_polls[2];

static int count_low_poll(lull_source *source, void *second_engine)
{
    (void)source;
    low_polls[second_engine != NULL]++;
    return 0;
}

static atomic_uint total_passes;

/* The threads alternate, and so do the engines, so a shared count would starve one of them. */
static void poll_two_engines_alternately(void *other, unsigned index)
{
    for (unsigned pass = 0; pass < 16 + 80; pass++) {
        test_await(&total_passes, 2 * pass + index);
        if (pass == 16) {
            low_polls[0] = 0;
            low_polls[1] = 0;
        }
        make_passes(1, BUSY_NS);
        CHECK(lull_progress(other) == 0);
        count_call(&total_passes);
    }
    CHECK(low_polls[0] == 10 && low_polls[1] == 10);
}

static void low_priority_is_every_eighth_pass_of_each_thread_and_engine(void **state)
{
    (void)state;
    lull_engine *other = NULL;
    assert_int_equal(lull_engine_create(NULL, &other), 0);
    lull_source_options options = {
        .size = sizeof options, .poll = count_low_poll, .flags = LULL_SOURCE_LOW_PRIORITY};
    add_source(options);
    options.arg = other;
    assert_int_equal(lull_source_add(other, &options, NULL), 0);
    test_team_run(2, poll_two_engines_alternately, other);
    lull_engine_destroy(other);
}

static void a_sparse_caller_soon_checks_everything_on_every_call(void **state)
{
    (void)state;
    atomic_uint counts[3] = {0};
    int fd = event_fd_create();
    event_fd_signal(fd);
    add_source((lull_source_options){
        .poll = count_poll, .arg = &counts[0], .flags = LULL_SOURCE_LOW_PRIORITY});
    lull_descriptor *descriptor = add_counting_descriptor(fd, &counts[1]);
    add_timer((lull_timer_options){.fire = count_fire, .arg = &counts[2], .period_ns = 1});
    for (uint64_t gap = SPARSE_NS; gap <= 100 * TEST_SECOND; gap *= 10) {
        leave_sparse_mode();
        unsigned before = counts[0];
        make_passes(80, BUSY_NS);
        assert_int_equal(counts[0] - before, 10);
        make_passes(16, gap);
        for (size_t index = 0; index < TEST_COUNT(counts); index++) {
            before = counts[index];
            make_passes(20, gap);
            assert_int_equal(counts[index] - before, 20);
        }
    }
    lull_descriptor_remove(descriptor);
    close(fd);
}

static void a_busy_loop_fires_a_timer_within_eight_passes(void **state)
{
    (void)state;
    atomic_uint fires = 0;
    lull_timer *timer = add_timer(
        (lull_timer_options){.fire = count_fire, .arg = &fires, .deadline = LULL_FOREVER});
    uint64_t random = test_seed(0);
    for (unsigned round = 0; round < 200; round++) {
        lull_timer_set(timer, fake_now + TEST_SECOND, 0);
        make_passes((unsigned)test_below(&random, 30), BUSY_NS);
        unsigned passes = (unsigned)test_below(&random, 3000);
        lull_timer_set(timer, fake_now + passes * BUSY_NS + 1, 0);
        make_passes(passes, BUSY_NS);
        assert_int_equal(fires, round);
        make_passes(8, BUSY_NS);
        assert_int_equal(fires, round + 1);
    }
}

/* Each step is how far the counter moves while the monotonic clock advances by a microsecond. */
static void a_counter_that_jumps_or_stops_loses_nothing(void **state)
{
    (void)state;
    const int64_t steps[] = {0, 1, -1000, 1000000, INT64_MAX, -(INT64_C(1) << 50)};
    atomic_uint fires = 0;
    atomic_uint calls = 0;
    int fd = event_fd_create();
    event_fd_signal(fd);
    lull_descriptor *descriptor = add_counting_descriptor(fd, &calls);
    for (unsigned round = 0; round < 2 * TEST_COUNT(steps); round++) {
        uint64_t deadline = fake_now + 10 * TEST_MS;
        add_timer((lull_timer_options){.fire = count_fire, .arg = &fires, .deadline = deadline});
        leave_sparse_mode();
        atomic_store(&calls, 0);
        for (unsigned pass = 0; atomic_load(&fires) == round; pass++) {
            assert_true(fake_now < deadline + 3 * TEST_MS);
            fake_now += TEST_US;
            fake_ticks += round % 2 == 0 || pass == 100 ? (uint64_t)steps[round / 2] : TEST_US;
            make_passes(1, 0);
        }
        assert_true(fake_now >= deadline && calls > 0);
    }
    lull_descriptor_remove(descriptor);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_busy_loop_reads_the_clock_once_in_eight_passes),
        ENGINE_TEST(the_descriptors_interval_can_be_set),
        ENGINE_TEST(a_hot_descriptor_is_checked_on_every_pass),
        ENGINE_TEST(low_priority_is_every_eighth_pass_of_each_thread_and_engine),
        ENGINE_TEST(a_sparse_caller_soon_checks_everything_on_every_call),
        ENGINE_TEST(a_busy_loop_fires_a_timer_within_eight_passes),
        ENGINE_TEST(a_counter_that_jumps_or_stops_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
