/*
 * Converts between ticks and nanoseconds. The counter's rate is measured against CLOCK_MONOTONIC,
 * because the rate that CPUs and firmware report is often wrong.
 */
#include "clock/rate.h"

#include "clock/clock.h"
#include "sys/cpu.h"

/* A sample is accurate to about 50 ns, so one window gives the rate to within 0.03%. */
#define WINDOW_NS (200 * LULL_US)

enum {
    /* Taking the median of three windows tolerates a jump of the counter in one of them. */
    WINDOWS = 3,
    TRIES_PER_SAMPLE = 8,
    /* The rate is a fixed-point number of nanoseconds per tick, with this many fraction bits. */
    RATE_FRACTION_BITS = 32
};
#define RATE_ONE (UINT64_C(1) << RATE_FRACTION_BITS)

static _Atomic uint64_t measured_rate;

struct sample {
    uint64_t ticks;
    uint64_t ns;
};

/* Reads both clocks at the same moment. Of several tries, it keeps the one that took least time. */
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
        /* The bounds keep the conversions defined if the counter has stopped or jumped. */
        rates[window] = lull_max((uint64_t)((rate < 1e6 ? rate : 1e6) * (double)RATE_ONE), 1 << 20);
        start = end;
    }
    return lull_max(lull_min(rates[0], rates[1]), lull_min(lull_max(rates[0], rates[1]), rates[2]));
}

/* Threads and signal handlers may race here. None of them waits, and the first to finish wins. */
static uint64_t current_rate(void)
{
    uint64_t rate = LULL_GET(&measured_rate);
    if (LULL_UNLIKELY(rate == 0)) {
        atomic_compare_exchange_strong(&measured_rate, &rate,
                                       lull_clock_uses_counter() ? measure_rate() : RATE_ONE);
        rate = atomic_load(&measured_rate);
    }
    return rate;
}

uint64_t lull_ticks_to_ns(uint64_t ticks)
{
    /* Computes ticks * rate >> RATE_FRACTION_BITS in parts that each fit in 64 bits. */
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
