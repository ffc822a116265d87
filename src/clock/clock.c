/* Chooses where ticks come from, and reads them. */
#include "clock/clock.h"

#include "sys/cpu.h"
#include "sys/futex.h"
#include "sys/settings.h"

#include <errno.h>

enum source {
    UNDECIDED,
    COUNTER,
    MONOTONIC
};

/* The choices of LULL_CLOCK. */
enum wish {
    WISH_AUTO,
    WISH_MONOTONIC,
    WISH_COUNTER,
    WISH_TSC,
    WISH_CNTVCT
};

static LULL_OWN_LINE _Atomic(enum source) chosen_source;
static _Atomic(const char *) chosen_reason;

/* Threads and signal handlers may race here; none waits, and the first to finish decides. */
static LULL_OUT_OF_LINE enum source decide(void)
{
    int saved_errno = errno;
    enum wish wish = (enum wish)lull_setting_value(LULL_SETTING_CLOCK);
    const char *reason = "LULL_CLOCK asks for it";
    bool counter = wish != WISH_MONOTONIC;
    if (wish == WISH_AUTO || lull_setting_names_absent_counter()) {
        counter = lull_cpu_counter_is_sound(&reason);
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
    return (source != UNDECIDED ? source : decide()) == COUNTER;
}

uint64_t lull_now(void)
{
    return lull_read_clock(CLOCK_MONOTONIC);
}

/* Kept apart so that the usual case needs no stack frame. */
static LULL_OUT_OF_LINE uint64_t read_any_source(void)
{
    return lull_clock_uses_counter() ? lull_cpu_counter_ordered() : lull_now();
}

uint64_t lull_ticks(void)
{
    if (LULL_LIKELY(atomic_load_explicit(&chosen_source, memory_order_relaxed) == COUNTER)) {
        return lull_cpu_counter();
    }
    return read_any_source();
}

uint64_t lull_ticks_ordered(void)
{
    if (LULL_LIKELY(atomic_load_explicit(&chosen_source, memory_order_relaxed) == COUNTER)) {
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
