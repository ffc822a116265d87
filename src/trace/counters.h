/* Adding to the counters of lull/counters.h. Async-signal-safe. */
#ifndef LULL_TRACE_COUNTERS_H
#define LULL_TRACE_COUNTERS_H

#include <lull/counters.h>

void lull_count(lull_counter counter, uint64_t amount);

#endif
