/* What the rest of the engine needs from its descriptors. */
#ifndef LULL_ENGINE_DESCRIPTOR_H
#define LULL_ENGINE_DESCRIPTOR_H

#include <lull/engine.h>

/* The `poll` of the built-in source, which dispatches ready descriptors. `arg` is the engine. */
int lull_descriptors_poll(lull_source *source, void *arg);

/* Removes every descriptor of an engine that is being destroyed. Returns whether there were any. */
bool lull_descriptors_remove_all(lull_engine *engine);

#endif
