/* The choice of the source of ticks. A process chooses only once, so each case runs in a child. */
#include "support/support.h"

#include "sys/cpu.h"

#include <lull/lull.h>

#include <errno.h>
#include <string.h>

struct outcome {
    const char *name; /* NULL accepts any source */
    const char *reason;
};

static void check_outcome(void *arg)
{
    const struct outcome *outcome = arg;
    errno = EDOM;
    uint64_t before = lull_now();
    uint64_t ticks = lull_ticks();
    CHECK(errno == EDOM);
    CHECK(outcome->name == NULL || strcmp(lull_clock_name(), outcome->name) == 0);
    CHECK(lull_cpu_counter_name() == NULL || strstr(lull_clock_reason(), outcome->reason) != NULL);
    if (strcmp(lull_clock_name(), "monotonic") == 0) {
        CHECK(before <= ticks && ticks <= lull_now() && lull_ticks_to_ns(ticks) == ticks);
    }
}

static void expect(const char *setting, const char *clocksource, const char *name,
                   const char *reason)
{
    if (clocksource != NULL) {
        test_sysroot_write("sys/devices/system/clocksource/clocksource0/current_clocksource",
                           "%s\n", clocksource);
    }
    test_setenv("LULL_CLOCK", setting);
    test_in_child(check_outcome, &(struct outcome){name, reason});
    test_setenv("LULL_CLOCK", NULL);
}

static const char *counter_or_skip(void)
{
    if (lull_cpu_counter_name() == NULL) {
        skip();
    }
    return lull_cpu_counter_name();
}

static void a_counter_that_the_kernel_does_not_use_is_not_trusted(void **state)
{
    (void)state;
    expect(NULL, NULL, "monotonic", "clocksource");
    const char *others[] = {
        "hpet", "acpi_pm", "kvm-clock", "tsc-early", "jiffies", "hyperv_clocksource_tsc_page", ""};
    for (size_t index = 0; index < TEST_COUNT(others); index++) {
        expect(index % 2 == 0 ? NULL : "auto", others[index], "monotonic", "clocksource");
    }
}

static void if_the_kernel_uses_the_counter_the_cpu_decides(void **state)
{
    (void)state;
    bool x86 = strcmp(counter_or_skip(), "tsc") == 0;
    expect(NULL, x86 ? "tsc" : "arch_sys_counter", x86 ? NULL : "cntvct", "constant rate");
}

static void the_setting_overrules_the_kernel(void **state)
{
    (void)state;
    expect(" Monotonic ", "tsc", "monotonic", "LULL_CLOCK");
    const char *counter = counter_or_skip();
    expect("COUNTER", "hpet", counter, "LULL_CLOCK");
    expect(counter, "hpet", counter, "LULL_CLOCK");
}

static void check_create_fails(void *arg)
{
    (void)arg;
    lull_barrier *barrier = NULL;
    CHECK_ERROR(lull_barrier_create(1, &barrier), -EINVAL, "LULL_CLOCK");
    check_outcome(&(struct outcome){"monotonic", ""});
}

static void another_cpus_counter_fails_the_next_create(void **state)
{
    (void)state;
    const char *counter = lull_cpu_counter_name();
    const char *wrong[] = {"sundial",
                           counter != NULL && strcmp(counter, "tsc") == 0 ? "cntvct" : "tsc"};
    for (size_t index = 0; index < TEST_COUNT(wrong); index++) {
        test_setenv("LULL_CLOCK", wrong[index]);
        test_in_child(check_create_fails, NULL);
    }
    test_setenv("LULL_CLOCK", NULL);
}

static void convert_first(void *results, unsigned index)
{
    ((uint64_t *)results)[index] = lull_ticks_to_ns(UINT64_C(1) << 40);
}

static void race_to_be_first(void *arg)
{
    (void)arg;
    uint64_t results[8];
    test_team_run(TEST_COUNT(results), convert_first, results);
    for (size_t index = 0; index < TEST_COUNT(results); index++) {
        CHECK(results[index] == lull_ticks_to_ns(UINT64_C(1) << 40));
    }
}

static void threads_that_race_to_measure_the_rate_agree(void **state)
{
    (void)state;
    for (int round = 0; round < 5; round++) {
        test_in_child(race_to_be_first, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(a_counter_that_the_kernel_does_not_use_is_not_trusted),
        TEST_WITH_SYSROOT(if_the_kernel_uses_the_counter_the_cpu_decides),
        TEST_WITH_SYSROOT(the_setting_overrules_the_kernel),
        TEST_WITH_SYSROOT(another_cpus_counter_fails_the_next_create),
        cmocka_unit_test(threads_that_race_to_measure_the_rate_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
