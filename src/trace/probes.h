/* The list of probes, as the log's thread uses it. */
#ifndef LULL_TRACE_PROBES_H
#define LULL_TRACE_PROBES_H

void lull_probes_read(void);

/* In the child of a fork. */
void lull_probes_forget(void);

#endif
