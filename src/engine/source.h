/* The engine's list of sources, and the poll modes that decide which threads may poll each. */
#ifndef LULL_ENGINE_SOURCE_H
#define LULL_ENGINE_SOURCE_H

#include "engine/types.h"

/*
 * Reserves the exclusive sources for the progress thread if there is one, and otherwise opens them
 * to all threads. Call it under the mutex, whenever that thread or the list of sources has changed.
 */
void lull_sources_apply_modes(lull_engine *engine);

/* Waits until no thread other than the progress thread is in a callback of an exclusive source. */
void lull_sources_await_exclusion(lull_engine *engine);

#endif
