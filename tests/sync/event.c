/* The contract of a single wait: its results, its deadline, and how it calls its condition. */
#include "support/support.h"
#include "sync/notifier.h"

#include <lull/lull.h>

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>

static lull_event event;

static int wait_on_event(lull_ready_fn ready, void *arg, uint64_t deadline)
{
    return lull_event_wait(&event, ready, arg, deadline);
}

typedef int (*wait_fn)(lull_ready_fn ready, void *arg, uint64_t deadline);
static const wait_fn waits[] = {wait_on_event, lull_poll_until};

static int init_event(void **state)
{
    (void)state;
    return lull_event_init(&event, 0);
}

struct polls {
    unsigned count;
    unsigned true_at;
    uint64_t last_time;
    pthread_t thread;
};

static bool count_poll(void *arg)
{
    struct polls *polls = arg;
    polls->last_time = lull_now();
    polls->thread = pthread_self();
    return ++polls->count == polls->true_at;
}

static void the_layout_is_fixed(void **state)
{
    (void)state;
    assert_int_equal(sizeof(lull_event), 128);
    assert_int_equal(_Alignof(lull_event), 8);
    assert_int_equal(sizeof(lull_waiter), 320);
    assert_true(_Alignof(lull_waiter) <= 8);
}

static void init_refuses_bad_arguments(void **state)
{
    (void)state;
    static lull_event storage[2];
    CHECK_ERROR(lull_event_init(storage, 2), -EINVAL, "flag");
    CHECK_ERROR(lull_event_init(storage, LULL_SHARED | 1U << 31), -EINVAL, "flag");
    void *misaligned = (char *)storage + 4;
    CHECK_ERROR(lull_event_init(misaligned, 0), -EINVAL, "align");
    CHECK_ERROR(lull_event_wait(misaligned, test_always, NULL, 0), -EINVAL, "align");
    CHECK_ERROR(lull_event_init(NULL, 0), -EINVAL, "NULL");
    CHECK_ERROR(lull_event_wait(NULL, test_always, NULL, 0), -EINVAL, "NULL");
}

static void an_event_must_be_zeroed_or_initialised(void **state)
{
    (void)state;
    lull_event raw;
    for (int fill = 0x55; fill <= UCHAR_MAX; fill += 0x55) {
        memset(&raw, fill, sizeof raw);
        CHECK_ERROR(lull_event_wait(&raw, test_never, NULL, LULL_FOREVER), -EINVAL, "init");
        assert_int_equal(lull_event_init(&raw, 0), 0);
        assert_int_equal(lull_event_wait(&raw, test_never, NULL, 1), -ETIMEDOUT);
    }
}

struct mailbox {
    lull_event *event;
    atomic_uint flag;
};

static void wait_for_mail(void *arg, unsigned uses_waiter)
{
    struct mailbox *mailbox = arg;
    if (!uses_waiter) {
        CHECK(lull_event_wait(mailbox->event, test_is_set, &mailbox->flag, LULL_FOREVER) == 0);
        return;
    }
    lull_waiter waiter;
    lull_waiter_begin(&waiter, mailbox->event, LULL_FOREVER);
    while (!test_is_set(&mailbox->flag)) {
        CHECK(lull_waiter_idle(&waiter) == 0);
    }
    lull_waiter_end(&waiter);
}

static void an_event_works_at_any_aligned_address_with_or_without_init(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 16; round++) {
        _Alignas(64) unsigned char memory[sizeof(lull_event) + 64];
        size_t offset = (size_t)round / 2 * 8;
        memset(memory, 0x55, sizeof memory);
        struct mailbox mailbox = {.event = (void *)(memory + offset)};
        if (round % 2 == 0) {
            *mailbox.event = (lull_event){0};
        } else {
            assert_int_equal(lull_event_init(mailbox.event, 0), 0);
        }
        struct test_team *team = test_team_start(2, wait_for_mail, &mailbox);
        test_sleep(TEST_MS);
        atomic_store(&mailbox.flag, 1);
        lull_event_notify(mailbox.event);
        test_team_join(team);
        memset(mailbox.event, 0x55, sizeof(lull_event));
        for (size_t index = 0; index < sizeof memory; index++) {
            assert_int_equal(memory[index], 0x55);
        }
    }
}

static void a_zeroed_event_assumes_no_notifier(void **state)
{
    (void)state;
    struct lull_notifier notifier = {0};
    assert_int_equal(lull_notifier_locate(&notifier, 0), LULL_PEER_UNKNOWN);
}

static void a_wait_needs_a_condition(void **state)
{
    (void)state;
    lull_event idle;
    assert_int_equal(lull_event_init(&idle, 0), 0);
    CHECK_ERROR(lull_event_wait(&idle, NULL, NULL, LULL_FOREVER), -EINVAL, "`ready`");
    CHECK_ERROR(lull_poll_until(NULL, NULL, LULL_FOREVER), -EINVAL, "`ready`");
}

static void a_true_condition_beats_any_deadline(void **state)
{
    (void)state;
    const uint64_t deadlines[] = {0, 1, lull_now(), LULL_FOREVER - 1, LULL_FOREVER};
    for (size_t kind = 0; kind < TEST_COUNT(waits); kind++) {
        for (size_t index = 0; index < TEST_COUNT(deadlines); index++) {
            struct polls polls = {.true_at = 1};
            assert_int_equal(waits[kind](count_poll, &polls, deadlines[index]), 0);
            assert_int_equal(polls.count, 1);
            assert_true(pthread_equal(polls.thread, pthread_self()));
        }
    }
}

static void a_deadline_of_zero_tries_once(void **state)
{
    (void)state;
    uint64_t yields = lull_counter_read(LULL_COUNTER_YIELDS);
    uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
    for (size_t kind = 0; kind < TEST_COUNT(waits); kind++) {
        struct polls polls = {0};
        CHECK_ERROR(waits[kind](count_poll, &polls, 0), -ETIMEDOUT, "");
        assert_int_equal(polls.count, 1);
    }
    lull_sleep_until(0);
    assert_int_equal(lull_counter_read(LULL_COUNTER_YIELDS), yields);
    assert_int_equal(lull_counter_read(LULL_COUNTER_SLEEPS), sleeps);
}

static const uint64_t lengths[] = {1,           300,     5 * TEST_US, 80 * TEST_US,
                                   TEST_MS - 1, TEST_MS, 12 * TEST_MS};

static void a_timeout_polls_after_the_deadline(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < TEST_COUNT(waits); kind++) {
        for (size_t index = 0; index < TEST_COUNT(lengths); index++) {
            struct polls polls = {0};
            uint64_t deadline = lull_now() + lengths[index];
            assert_int_equal(waits[kind](count_poll, &polls, deadline), -ETIMEDOUT);
            assert_true(polls.last_time >= deadline);
        }
    }
}

static void a_sleep_never_ends_early(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(lengths); index++) {
        uint64_t deadline = lull_now() + lengths[index];
        lull_sleep_until(deadline);
        assert_true(lull_now() >= deadline);
    }
}

/* A condition that consumes what it finds is true only once. */
static void a_condition_is_not_called_again_once_true(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < TEST_COUNT(waits); kind++) {
        for (unsigned true_at = 1; true_at < 40; true_at++) {
            struct polls polls = {.true_at = true_at};
            int result = waits[kind](count_poll, &polls, lull_now() + 100 * TEST_US);
            assert_true(polls.count <= true_at);
            assert_int_equal(result, polls.count == true_at ? 0 : -ETIMEDOUT);
        }
    }
}

static bool notify_and_wait_inside(void *arg)
{
    lull_event_notify(&event);
    CHECK(lull_event_wait(&event, test_never, NULL, lull_now() + 10 * TEST_US) == -ETIMEDOUT);
    lull_event_notify(&event);
    return count_poll(arg);
}

static void a_condition_may_use_the_same_event(void **state)
{
    (void)state;
    struct polls polls = {.true_at = 2};
    assert_int_equal(wait_on_event(notify_and_wait_inside, &polls, LULL_FOREVER), 0);
}

static void waits_keep_errno_and_timer_slack(void **state)
{
    (void)state;
    int slack = prctl(PR_GET_TIMERSLACK);
    for (size_t kind = 0; kind < TEST_COUNT(waits); kind++) {
        errno = EDOM;
        int result = waits[kind](test_never, NULL, lull_now() + 2 * TEST_MS);
        lull_event_notify(&event);
        lull_event_notify_one(&event);
        lull_sleep_until(lull_now() + 100 * TEST_US);
        assert_int_equal(errno, EDOM);
        assert_int_equal(result, -ETIMEDOUT);
    }
    assert_int_equal(prctl(PR_GET_TIMERSLACK), slack);
}

struct far_wait {
    wait_fn wait;
    uint64_t deadline;
    atomic_uint flag;
};

static void wait_far(void *arg, unsigned hint_index)
{
    static const int hints[] = {-1, 0, 1, 4096, INT_MAX, INT_MIN};
    struct far_wait *far = arg;
    lull_wait_hint(hints[hint_index % TEST_COUNT(hints)]);
    CHECK(far->wait(test_is_set, &far->flag, far->deadline) == 0);
}

static void far_deadlines_and_wrong_hints_change_nothing(void **state)
{
    (void)state;
    const uint64_t deadlines[] = {LULL_FOREVER - 1, INT64_MAX, (uint64_t)INT64_MAX + 1,
                                  lull_now() + (TEST_SECOND << 32)};
    for (size_t kind = 0; kind < TEST_COUNT(waits); kind++) {
        for (size_t index = 0; index < TEST_COUNT(deadlines); index++) {
            struct far_wait far = {.wait = waits[kind], .deadline = deadlines[index]};
            struct test_team *team = test_team_start(6, wait_far, &far);
            test_sleep(2 * TEST_MS);
            atomic_store(&far.flag, 1);
            lull_event_notify(&event);
            test_team_join(team);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_layout_is_fixed),
        cmocka_unit_test(init_refuses_bad_arguments),
        cmocka_unit_test(an_event_must_be_zeroed_or_initialised),
        cmocka_unit_test(an_event_works_at_any_aligned_address_with_or_without_init),
        cmocka_unit_test(a_zeroed_event_assumes_no_notifier),
        cmocka_unit_test(a_wait_needs_a_condition),
        cmocka_unit_test_setup(a_true_condition_beats_any_deadline, init_event),
        cmocka_unit_test_setup(a_deadline_of_zero_tries_once, init_event),
        cmocka_unit_test_setup(a_timeout_polls_after_the_deadline, init_event),
        cmocka_unit_test_setup(a_sleep_never_ends_early, init_event),
        cmocka_unit_test_setup(a_condition_is_not_called_again_once_true, init_event),
        cmocka_unit_test_setup(a_condition_may_use_the_same_event, init_event),
        cmocka_unit_test_setup(waits_keep_errno_and_timer_slack, init_event),
        cmocka_unit_test_setup(far_deadlines_and_wrong_hints_change_nothing, init_event),
    };
    return TEST_RUN_UNDER("auto sleep yield spin", tests);
}
