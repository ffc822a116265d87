/* The internal interface of the clock. It adds to lull/clock.h. */
#ifndef LULL_CLOCK_CLOCK_H
#define LULL_CLOCK_CLOCK_H

#include "sys/nanoseconds.h"

#include <lull/clock.h>

/* Whether ticks come from the CPU's counter. If they do not, they are nanoseconds. */
bool lull_clock_uses_counter(void);

#endif
