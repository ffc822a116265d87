/* The threads of an Open MPI rank that wait while another of its threads polls for them. */
#ifndef LULL_MPI_OPENMPI_FOLLOWERS_H
#define LULL_MPI_OPENMPI_FOLLOWERS_H

#include "preload/common/hooks.h"

#include <stdatomic.h>

/* Whether the thread that polls for all has begun to sleep. It may be wrong for a while. */
extern __attribute__((visibility("hidden"))) atomic_bool lull_leader_sleeps;

/* Before MPI starts. poll_once() makes one pass, and neither yields nor sleeps. */
void lull_followers_hook(const struct lull_object *opal, void (*poll_once)(void));

#endif
