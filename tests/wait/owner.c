/* How a contender finds out whether a lock's owner is running, on simulated clocks. */
#include "wait/owner.h"
#include "support/support.h"

enum {
    OWN_CPU = 3,
    OTHER_CPU = 200,
    /* Linux's highest thread id. */
    OWNER = (1 << 22) - 1
};

static uint64_t now;
static uint64_t stops_at; /* when the owner stops running */
static unsigned clock_reads;
static struct lull_owner_samples samples;

TEST_WRAP(uint64_t, lull_scheduler_cpu_ns, (pid_t thread))
{
    CHECK(thread == OWNER);
    clock_reads++;
    return now < stops_at ? now : stops_at;
}

static int set_up(void **state)
{
    (void)state;
    /* This is long enough for the thread to forget the previous test's owner. */
    now += TEST_SECOND;
    stops_at = UINT64_MAX;
    clock_reads = 0;
    samples = (struct lull_owner_samples){0};
    return 0;
}

static uint32_t tag_of(pid_t thread, uint32_t cpu)
{
    return (uint32_t)thread << LULL_OWNER_THREAD_SHIFT | cpu;
}

/* Returns for how long the owner seems to run, up to 1 ms. */
static uint64_t watch(uint32_t tag)
{
    uint64_t start = now;
    while (now - start < TEST_MS &&
           lull_owner_locate(&samples, tag, OWN_CPU, now) == LULL_PEER_RUNNING) {
        now += TEST_US;
    }
    return now - start;
}

static void an_owner_on_the_same_cpu_is_not_running(void **state)
{
    (void)state;
    assert_int_equal(watch(tag_of(OWNER, OWN_CPU)), 0);
    assert_int_equal(clock_reads, 0);
}

static void a_running_owner_is_sampled_sparingly(void **state)
{
    (void)state;
    assert_int_equal(watch(tag_of(OWNER, OTHER_CPU)), TEST_MS);
    assert_in_range(clock_reads, 1, 65);
}

static void an_owner_that_stops_is_noticed_within_two_samples(void **state)
{
    for (uint64_t running_ns = 0; running_ns < 100 * TEST_US; running_ns += 700) {
        set_up(state);
        stops_at = now + running_ns;
        assert_in_range(watch(tag_of(OWNER, OTHER_CPU)), running_ns, running_ns + 33 * TEST_US);
    }
}

static void after_a_stopped_owner_waits_are_brief_and_take_no_samples(void **state)
{
    (void)state;
    stops_at = now;
    watch(tag_of(OWNER, OTHER_CPU));
    stops_at = UINT64_MAX;
    clock_reads = 0;
    samples = (struct lull_owner_samples){0};
    assert_in_range(watch(tag_of(OWNER, OTHER_CPU)), 1, 10 * TEST_US);
    assert_int_equal(clock_reads, 0);
}

static void an_owner_that_has_not_stored_its_tag_gets_a_brief_spin(void **state)
{
    const uint32_t tags[] = {0, tag_of(lull_scheduler_self(), OWN_CPU)};
    for (size_t index = 0; index < TEST_COUNT(tags); index++) {
        set_up(state);
        assert_in_range(watch(tags[index]), 1, 10 * TEST_US);
        assert_int_equal(clock_reads, 0);
    }
}

static void only_the_same_owner_counts_as_locking_again(void **state)
{
    (void)state;
    const pid_t owners[] = {OWNER, OWNER, OWNER - 1};
    uint32_t tag = 0;
    for (size_t index = 0; index < TEST_COUNT(owners); index++) {
        tag = lull_owner_tag(tag_of(owners[index], OTHER_CPU), tag);
        lull_owner_locate(&samples, tag, OWN_CPU, now);
        assert_int_equal(samples.has_relocked, index == 1);
    }
}

#define OWNER_TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        OWNER_TEST(an_owner_on_the_same_cpu_is_not_running),
        OWNER_TEST(a_running_owner_is_sampled_sparingly),
        OWNER_TEST(an_owner_that_stops_is_noticed_within_two_samples),
        OWNER_TEST(after_a_stopped_owner_waits_are_brief_and_take_no_samples),
        OWNER_TEST(an_owner_that_has_not_stored_its_tag_gets_a_brief_spin),
        OWNER_TEST(only_the_same_owner_counts_as_locking_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
