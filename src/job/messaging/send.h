/* Sending lull's own messages. */
#ifndef LULL_JOB_MESSAGING_SEND_H
#define LULL_JOB_MESSAGING_SEND_H

#include "job/job.h"

/*
 * Sends a header and data to one of lull's own handlers, as lull_sendv() does. Together they must
 * fit in one packet of the rank's transport.
 */
int lull_send_internal(lull_job *job, int rank, unsigned handler, const struct iovec pieces[2],
                       uint64_t deadline);

#endif
