/*
 * Two clocks: ticks for measuring intervals on hot paths, and monotonic time for deadlines.
 *
 * Any thread, callback or signal handler may call every function here.
 */
#ifndef LULL_CLOCK_H
#define LULL_CLOCK_H

#include <lull/base.h>

/* This deadline never expires. */
#define LULL_FOREVER UINT64_MAX

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Reads the cheapest reliable counter. That is the TSC or cntvct_el0 if both the CPU and the kernel
 * trust it, and lull_now() otherwise. The CPU may reorder the reading with the instructions around
 * the call.
 */
LULL_API uint64_t lull_ticks(void);

/*
 * Reads the same counter as lull_ticks(), in order with memory accesses. The result is never less
 * than a result of this function that the caller has already seen, even one from another thread.
 */
LULL_API uint64_t lull_ticks_ordered(void);

/*
 * Converts a difference of ticks to nanoseconds, accurate to 0.1%. The first call in a process
 * measures the counter's rate, which takes less than 1 ms.
 */
LULL_API uint64_t lull_ticks_to_ns(uint64_t ticks);

/* Returns CLOCK_MONOTONIC in nanoseconds. Every deadline is on this scale. */
LULL_API uint64_t lull_now(void);

/* Returns the source of ticks: "tsc", "cntvct" or "monotonic". */
LULL_API const char *lull_clock_name(void);

/* Returns a phrase that explains why the source of ticks was chosen. */
LULL_API const char *lull_clock_reason(void);

#ifdef __cplusplus
}
#endif
#endif
