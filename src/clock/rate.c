/*
 * The counter's rate, measured against CLOCK_MONOTONIC, because what CPUs and firmware report of it
 * is often wrong.
 */
#include "clock/clock.h"

#include "sys/cpu.h"
#include "sys/futex.h"

/* A sample is good to about 50 ns, so one window gives the rate to 0.03%. */
#define WINDOW_NS (200 * LULL_US)

/* The median of three windows survives a jump of the counter in one. */
enum {
    WINDOWS = 3,
    TRIES_PER_SAMPLE = 8
};

/* The rate is in nanoseconds a tick, with this many binary places. */
enum {
    RATE_PLACES = 32
};
#define RATE_ONE (UINT64_C(1) << RATE_PLACES)

static _Atomic uint64_t measured_rate;

struct sample {
    uint64_t ticks;
    uint64_t ns;
};

/* Both clocks at one moment: the try that was least interrupted. */
static struct sample take_sample(void)
{
    struct sample best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < TRIES_PER_SAMPLE; attempt++) {
        uint64_t before = lull_ticks_ordered();
        uint64_t ns = lull_now();
        uint64_t width = lull_ticks_ordered() - before;
        if (width <= narrowest) {
            narrowest = width;
            best = (struct sample){before + width / 2, ns};
        }
    }
    return best;
}

static uint64_t measure_rate(void)
{
    uint64_t rates[WINDOWS];
    struct sample start = take_sample();
    for (int window = 0; window < WINDOWS; window++) {
        while (lull_now() - start.ns < WINDOW_NS) {
            lull_cpu_relax();
        }
        struct sample end = take_sample();
        double rate = (double)(end.ns - start.ns) / (double)lull_max(end.ticks - start.ticks, 1);
        /* The bounds keep the conversions defined when the counter has stopped or leapt. */
        rates[window] = lull_max((uint64_t)((rate < 1e6 ? rate : 1e6) * (double)RATE_ONE), 1 << 20);
        start = end;
    }
    return lull_max(lull_min(rates[0], rates[1]), lull_min(lull_max(rates[0], rates[1]), rates[2]));
}

/* Threads and signal handlers may race here; none waits, and the first to finish decides. */
static uint64_t current_rate(void)
{
    uint64_t rate = atomic_load_explicit(&measured_rate, memory_order_relaxed);
    if (LULL_UNLIKELY(rate == 0)) {
        atomic_compare_exchange_strong(&measured_rate, &rate,
                                       lull_clock_uses_counter() ? measure_rate() : RATE_ONE);
        rate = atomic_load(&measured_rate);
    }
    return rate;
}

uint64_t lull_ticks_to_ns(uint64_t ticks)
{
    /* ticks * rate >> RATE_PLACES, in parts that each fit 64 bits. */
    uint64_t rate = current_rate();
    uint64_t low_ticks = ticks % RATE_ONE;
    uint64_t low = low_ticks * (rate / RATE_ONE) + low_ticks * (rate % RATE_ONE) / RATE_ONE;
    uint64_t high = 0;
    return __builtin_mul_overflow(ticks / RATE_ONE, rate, &high) ? UINT64_MAX
                                                                 : lull_add_time(high, low);
}

uint64_t lull_ns_to_ticks(uint64_t ns)
{
    return (uint64_t)((double)ns * (double)RATE_ONE / (double)current_rate());
}
