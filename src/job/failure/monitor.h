/*
 * The connecting end of the liveness sockets, which failure/listener.h describes. A rank connects
 * to the ranks that it monitors, and fails the job when one of those connections breaks or delivers
 * a failure code.
 */
#ifndef LULL_JOB_FAILURE_MONITOR_H
#define LULL_JOB_FAILURE_MONITOR_H

#include "job/job.h"

/*
 * Connects to the monitored ranks, and adds a source that calls lull_liveness_check(). The
 * directory must be complete. `silence_ns` is the silence timeout, or 0 for none.
 */
int lull_liveness_connect(lull_job *job, uint64_t silence_ns, uint64_t deadline);

/*
 * Waits until the deadline for an event on a liveness socket, and fails the job if that shows a
 * failure. Any thread may call it, once lull_liveness_connect() has succeeded.
 */
void lull_liveness_check(lull_job *job, uint64_t deadline);

void lull_monitor_free(struct lull_monitor *monitor);

#endif
