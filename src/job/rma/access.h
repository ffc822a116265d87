/* Checking and performing an access, for the calls of calls.c. */
#ifndef LULL_JOB_RMA_ACCESS_H
#define LULL_JOB_RMA_ACCESS_H

#include "job/transport/remote_access.h"

int lull_access_blocking(lull_job *job, struct lull_access_request request, uint64_t deadline);
int lull_access_async(lull_job *job, struct lull_access_request request, lull_done_fn done,
                      void *arg);

#endif
