/*
 * The beginning and the end of a request: a stop of the whole world, or a handshake or suspension
 * of the mutator `only`. The caller is in a critical region.
 */
#ifndef LULL_SAFEPOINT_REQUEST_H
#define LULL_SAFEPOINT_REQUEST_H

#include "safepoint/mutator.h"

/* Whether the calling thread holds the world's request lock. */
static inline bool lull_request_is_own(const lull_world *world)
{
    uint64_t serial = lull_mutator_thread.serial;
    return serial != 0 && LULL_GET(&world->lock_holder) == serial;
}

/*
 * Takes the request lock, and stops `only`, or every mutator if it is NULL. On failure it holds
 * nothing, and returns a negative errno with an error message.
 */
int lull_request_begin(const struct lull_call_frame *frame, lull_world *world, lull_mutator *only,
                       uint64_t deadline);

/* Releases the mutators, setting the bits `set` in their words, and then the request lock. */
void lull_request_end(lull_world *world, lull_mutator *only, uint32_t set);

#endif
