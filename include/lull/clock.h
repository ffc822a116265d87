/*
 * Two clocks: ticks for intervals on hot paths, and monotonic time for deadlines.
 *
 * Any thread, callback or signal handler may call everything here.
 */
#ifndef LULL_CLOCK_H
#define LULL_CLOCK_H

#include <lull/base.h>

/* The deadline that never comes. */
#define LULL_FOREVER UINT64_MAX

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The cheapest counter: the TSC or cntvct_el0 where the CPU and the kernel vouch for it, and
 * lull_now() elsewhere. The CPU may read it a little before or after the code around the call.
 */
LULL_API uint64_t lull_ticks(void);

/* As lull_ticks(), but never below an ordered reading that the caller has seen, from any thread. */
LULL_API uint64_t lull_ticks_ordered(void);

/*
 * A difference of ticks in nanoseconds, right to 0.1%. The process's first call measures the
 * counter's rate, which takes under 1 ms.
 */
LULL_API uint64_t lull_ticks_to_ns(uint64_t ticks);

/* CLOCK_MONOTONIC in nanoseconds: the scale of every deadline. */
LULL_API uint64_t lull_now(void);

/* Where ticks come from: "tsc", "cntvct" or "monotonic". */
LULL_API const char *lull_clock_name(void);

/* Why they come from there, as a phrase. */
LULL_API const char *lull_clock_reason(void);

#ifdef __cplusplus
}
#endif
#endif
