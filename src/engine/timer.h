/* What the rest of the engine needs from its timers. */
#ifndef LULL_ENGINE_TIMER_H
#define LULL_ENGINE_TIMER_H

#include <lull/engine.h>

/* The `poll` of the built-in source, which fires the timers that are due. `arg` is the engine. */
int lull_timers_poll(lull_source *source, void *arg);

/* Removes every timer of an engine that is being destroyed. Returns whether there were any. */
bool lull_timers_remove_all(lull_engine *engine);

#endif
