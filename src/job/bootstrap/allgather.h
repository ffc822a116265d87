/* Start-up from nothing but a rank, a size and an all-gather: the caller's own, or that of pmi.h.
 */
#ifndef LULL_JOB_BOOTSTRAP_ALLGATHER_H
#define LULL_JOB_BOOTSTRAP_ALLGATHER_H

#include "job/bootstrap/launcher.h"

/* Fills in the rest of a placement whose `rank`, `size` and `allgather` are set. */
int lull_allgather_place(struct lull_placement *placement, uint64_t deadline);

/* Makes the placement use the all-gather in the caller's options, and then does the same. */
int lull_allgather_place_with(struct lull_placement *placement, const lull_job_options *options,
                              uint64_t deadline);

#endif
