/* Chooses the source of ticks, once for each process, and reads both clocks. */
#include "clock/clock.h"

#include "sys/cpu.h"
#include "sys/file.h"
#include "sys/settings.h"

#include <errno.h>
#include <string.h>

enum source {
    UNDECIDED,
    COUNTER,
    MONOTONIC
};

/* The first two values of LULL_CLOCK in sys/settings.c. All the others select the counter. */
enum setting {
    SETTING_AUTO,
    SETTING_MONOTONIC
};

static LULL_OWN_LINE _Atomic(enum source) chosen_source;
static _Atomic(const char *) chosen_reason;

/* Whether both the CPU and the kernel trust the counter. It stores the reason either way. */
static bool counter_is_reliable(const char **reason)
{
    static const char path[] = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    char current[64];
    if (lull_cpu_counter_name() == NULL) {
        *reason = "the CPU has no counter that lull can read";
    } else if (lull_file_read(path, current, sizeof current) < 0) {
        *reason = "the kernel's clocksource cannot be read";
    } else if (strcmp(current, LULL_CPU_CLOCKSOURCE "\n") != 0) {
        /* The kernel checks that all CPUs' counters agree, which no feature bit guarantees. */
        *reason = "the kernel keeps time with a clocksource other than the CPU's counter";
    } else if (!lull_cpu_counter_is_invariant()) {
        *reason = "the CPU does not promise that its counter has a constant rate";
    } else {
        *reason = "the CPU's counter has a constant rate, and the kernel keeps time with it";
        return true;
    }
    return false;
}

/* Threads and signal handlers may race here. None of them waits, and the first to finish wins. */
static LULL_OUT_OF_LINE enum source choose_source(void)
{
    int saved_errno = errno;
    enum setting setting = (enum setting)lull_setting_value(LULL_SETTING_CLOCK);
    const char *reason = "LULL_CLOCK asks for it";
    bool counter = setting != SETTING_MONOTONIC;
    if (setting == SETTING_AUTO || lull_setting_clock_is_unavailable()) {
        counter = counter_is_reliable(&reason);
    }
    const char *no_reason = NULL;
    atomic_compare_exchange_strong(&chosen_reason, &no_reason, reason);
    enum source undecided = UNDECIDED;
    atomic_compare_exchange_strong(&chosen_source, &undecided, counter ? COUNTER : MONOTONIC);
    errno = saved_errno;
    return atomic_load(&chosen_source);
}

bool lull_clock_uses_counter(void)
{
    enum source source = atomic_load(&chosen_source);
    return (source != UNDECIDED ? source : choose_source()) == COUNTER;
}

uint64_t lull_now(void)
{
    return lull_read_clock(CLOCK_MONOTONIC);
}

/* This is out of line so that the fast paths below need no stack frame. */
static LULL_OUT_OF_LINE uint64_t read_any_source(void)
{
    return lull_clock_uses_counter() ? lull_cpu_counter_ordered() : lull_now();
}

uint64_t lull_ticks(void)
{
    if (LULL_LIKELY(LULL_GET(&chosen_source) == COUNTER)) {
        return lull_cpu_counter();
    }
    return read_any_source();
}

uint64_t lull_ticks_ordered(void)
{
    if (LULL_LIKELY(LULL_GET(&chosen_source) == COUNTER)) {
        return lull_cpu_counter_ordered();
    }
    return read_any_source();
}

const char *lull_clock_name(void)
{
    return lull_clock_uses_counter() ? lull_cpu_counter_name() : "monotonic";
}

const char *lull_clock_reason(void)
{
    lull_clock_uses_counter();
    return atomic_load(&chosen_reason);
}
