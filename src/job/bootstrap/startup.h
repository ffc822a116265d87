/* The first step of a join: finding out which launcher started the process, and as which rank. */
#ifndef LULL_JOB_BOOTSTRAP_STARTUP_H
#define LULL_JOB_BOOTSTRAP_STARTUP_H

#include "job/bootstrap/launcher.h"

/* Fills in the placement, whose `local_ranks` the caller frees even on failure. */
int lull_startup_place(struct lull_placement *placement, const lull_job_options *options,
                       uint64_t deadline);

#endif
