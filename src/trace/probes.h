/* The list of probes, through which the trace writer samples the counters of other objects. */
#ifndef LULL_TRACE_PROBES_H
#define LULL_TRACE_PROBES_H

#include "sys/private.h"
#include "trace/types.h"

/* Both of these take a lock. Removing a probe that was never added does nothing. */
LULL_PRIVATE void lull_trace_probe_add(struct lull_trace_probe *probe);
LULL_PRIVATE void lull_trace_probe_remove(struct lull_trace_probe *probe);

/* Calls the `read` function of every probe. */
void lull_probes_read(void);

/* Empties the list in a forked child. */
void lull_probes_reset_in_child(void);

#endif
