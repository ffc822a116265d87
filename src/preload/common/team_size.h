/*
 * Under --stats, this counts the threads of each copy of a library, to give advice about a team
 * that exceeds the CPU quota. Copies are counted apart, because each has a team of the size that
 * the user has set.
 */
#ifndef LULL_PRELOAD_TEAM_SIZE_H
#define LULL_PRELOAD_TEAM_SIZE_H

#include "preload/common/activation.h"
#include "preload/common/object.h"

/* Starts counting the threads of a library that is being loaded, if there is a quota. */
void lull_team_size_watch(enum lull_runtime runtime, const struct lull_object *object);

/* Counts the calling thread, which waits at `site` in a library, unless it has been counted. */
void lull_team_size_count(uintptr_t site);

#endif
