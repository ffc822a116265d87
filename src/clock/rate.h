/* The conversion from nanoseconds to ticks. lull/clock.h has the opposite one. */
#ifndef LULL_CLOCK_RATE_H
#define LULL_CLOCK_RATE_H

#include <stdint.h>

/* The inverse of lull_ticks_to_ns(), for lengths of up to an hour. */
uint64_t lull_ns_to_ticks(uint64_t ns);

#endif
