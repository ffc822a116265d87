/* What the other parts need of the clock beyond lull/clock.h. */
#ifndef LULL_CLOCK_CLOCK_H
#define LULL_CLOCK_CLOCK_H

#include <lull/clock.h>

/* Whether ticks are the CPU's counter; if not, they are nanoseconds. */
bool lull_clock_uses_counter(void);

/* The inverse of lull_ticks_to_ns(), for up to an hour. */
uint64_t lull_ns_to_ticks(uint64_t ns);

static inline uint64_t lull_add_time(uint64_t time, uint64_t span)
{
    return span < LULL_FOREVER - time ? time + span : LULL_FOREVER;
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
