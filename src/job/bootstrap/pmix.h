/* Launchers that speak PMIx, such as mpirun and srun. */
#ifndef LULL_JOB_BOOTSTRAP_PMIX_H
#define LULL_JOB_BOOTSTRAP_PMIX_H

#include "job/bootstrap/launcher.h"

/* Does the work of lull_startup_place() under such a launcher. */
int lull_pmix_place(struct lull_placement *placement);

#endif
