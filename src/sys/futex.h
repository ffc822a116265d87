/* Sleeping in the kernel, and waking. Async-signal-safe; errno is kept. */
#ifndef LULL_SYS_FUTEX_H
#define LULL_SYS_FUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define LULL_US UINT64_C(1000)
#define LULL_MS UINT64_C(1000000)
#define LULL_SECOND UINT64_C(1000000000)

static inline struct timespec lull_timespec(uint64_t ns)
{
    /* A time_t of 32 bits holds 68 years, which is as good as for ever. */
    uint64_t seconds = ns / LULL_SECOND < INT32_MAX ? ns / LULL_SECOND : INT32_MAX;
    return (struct timespec){.tv_sec = (time_t)seconds, .tv_nsec = (long)(ns % LULL_SECOND)};
}

static inline uint64_t lull_read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * LULL_SECOND + (uint64_t)time.tv_nsec;
}

/*
 * Sleeps while the word holds `expected`, until a wake, a signal or the deadline (UINT64_MAX:
 * none). If `punctual`, the thread's timer slack is set aside for this one sleep.
 */
void lull_futex_wait(_Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
                     bool punctual);

/* Returns whether it woke anyone. */
bool lull_futex_wake(_Atomic uint32_t *word, int count, bool shared);

#endif
