/* What timers and descriptors share: a callback that may be running when they are removed. */
#ifndef LULL_ENGINE_HANDLE_H
#define LULL_ENGINE_HANDLE_H

#include "engine/engine.h"

/* The first member of an object from malloc. Its flags change under the engine's mutex. */
struct lull_handle {
    lull_engine *engine;
    void (*release)(void *arg);
    void *arg;
    atomic_bool running;
    bool removed;
    bool orphaned; /* removed inside a callback while running, so the runner releases it */
};

/* Marks it running and unlocks the mutex, for the callback. */
void lull_handle_begin_call(struct lull_handle *handle);

/* Under the mutex again, after the callback. It may unlock for a while, and free the object. */
void lull_handle_end_call(struct lull_handle *handle);

/* Under the mutex, once nothing can start its callback: unlocks, and sees to its release. */
void lull_handle_finish_removal(struct lull_handle *handle);

#endif
