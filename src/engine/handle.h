/*
 * Removal of timers and descriptors, whose callback may be running when they are removed. Unlike a
 * source's callbacks, theirs start under the engine's mutex, so a flag does in place of the hazard
 * pointers of reclaim.h.
 */
#ifndef LULL_ENGINE_HANDLE_H
#define LULL_ENGINE_HANDLE_H

#include "engine/types.h"

/* The first member of an object that came from malloc. Its flags change under the mutex. */
struct lull_handle {
    lull_engine *engine;
    void (*release)(void *arg);
    void *arg;
    atomic_bool running;
    bool removed;
    bool release_deferred; /* the thread that is running its callback releases it afterwards */
};

/* Marks the object as running and unlocks the mutex, so that its callback can be called. */
void lull_handle_begin_call(struct lull_handle *handle);

/*
 * Call this after the callback, with the mutex locked again. It may free the object, and unlocks
 * the mutex for a while if it does.
 */
void lull_handle_end_call(struct lull_handle *handle);

/*
 * Removes the object, as <lull/engine.h> describes, unless it is NULL or already removed. `detach`
 * is called under the mutex, and must keep the object's callback from starting again.
 */
void lull_handle_remove(void *object, void (*detach)(void *object));

#endif
