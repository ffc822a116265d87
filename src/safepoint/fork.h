/* What becomes of worlds in the child of a fork. */
#ifndef LULL_SAFEPOINT_FORK_H
#define LULL_SAFEPOINT_FORK_H

#include "safepoint/state.h"

/* Add and remove a world with LULL_WORLD_SURVIVES_FORK, which a child then resets for its use. */
void lull_world_list_add(lull_world *world);
void lull_world_list_remove(lull_world *world);

#endif
