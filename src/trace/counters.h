/* Adding to the counters of lull/counters.h. Async-signal-safe. */
#ifndef LULL_TRACE_COUNTERS_H
#define LULL_TRACE_COUNTERS_H

#include <lull/counters.h>

void lull_count(lull_counter counter, uint64_t amount);

/* One more, for the event log alone: the CPU time that waits have used while it was on. */
void lull_count_waiting_cpu(uint64_t ns);
uint64_t lull_waiting_cpu(void);

#endif
