/* Start-up under `lull run`, which sets LULL_JOB, LULL_RANK and LULL_SIZE, or as a job of one. */
#ifndef LULL_JOB_BOOTSTRAP_ONE_HOST_H
#define LULL_JOB_BOOTSTRAP_ONE_HOST_H

#include "job/bootstrap/launcher.h"

/* Does the work of lull_startup_place() from those settings, whose defaults make a job of one. */
int lull_one_host_place(struct lull_placement *placement);

#endif
