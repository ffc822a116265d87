/* Times as 64-bit counts of nanoseconds: units, the kernel's clocks, and arithmetic. */
#ifndef LULL_SYS_NANOSECONDS_H
#define LULL_SYS_NANOSECONDS_H

#include <stdint.h>
#include <time.h>

#define LULL_US UINT64_C(1000)
#define LULL_MS UINT64_C(1000000)
#define LULL_SECOND UINT64_C(1000000000)

static inline struct timespec lull_timespec(uint64_t ns)
{
    /* A 32-bit time_t holds 68 years, so longer times are clamped to that. */
    uint64_t seconds = ns / LULL_SECOND < INT32_MAX ? ns / LULL_SECOND : INT32_MAX;
    return (struct timespec){.tv_sec = (time_t)seconds, .tv_nsec = (long)(ns % LULL_SECOND)};
}

/* Returns 0 if the clock cannot be read. */
static inline uint64_t lull_read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * LULL_SECOND + (uint64_t)time.tv_nsec;
}

/* Adds a length of time, saturating at UINT64_MAX, which is LULL_FOREVER. */
static inline uint64_t lull_add_time(uint64_t time, uint64_t span)
{
    return span < UINT64_MAX - time ? time + span : UINT64_MAX;
}

/* Subtracts, saturating at 0. */
static inline uint64_t lull_sub_time(uint64_t later, uint64_t earlier)
{
    return later > earlier ? later - earlier : 0;
}

/* Rounds down, and takes 0 for 1. */
static inline unsigned lull_log2(uint64_t value)
{
    return 63U - (unsigned)__builtin_clzll(value | 1);
}

static inline uint64_t lull_min(uint64_t first, uint64_t second)
{
    return first < second ? first : second;
}

static inline uint64_t lull_max(uint64_t first, uint64_t second)
{
    return first > second ? first : second;
}

#endif
