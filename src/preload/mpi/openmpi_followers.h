/* Hooks the followers: the threads of an Open MPI rank that wait while a leader polls for them. */
#ifndef LULL_MPI_OPENMPI_FOLLOWERS_H
#define LULL_MPI_OPENMPI_FOLLOWERS_H

#include "preload/common/hooks.h"

#include <stdatomic.h>

/* Whether the leader has begun to sleep between its polls. It is a hint, and may be out of date. */
extern __attribute__((visibility("hidden"))) atomic_bool lull_leader_is_sleeping;

/* Call it before MPI starts. poll_once() must poll the library without yielding or sleeping. */
void lull_followers_hook(const struct lull_object *opal, void (*poll_once)(void));

#endif
