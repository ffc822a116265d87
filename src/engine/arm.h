/* What the holder of the watch does with the sources before and after its sleep. */
#ifndef LULL_ENGINE_ARM_H
#define LULL_ENGINE_ARM_H

#include "engine/seat.h"

/*
 * Arms every source and takes a last look at it; returns as a pass does. `until` is lowered to when
 * the sleep must end: a timer's deadline, or, if a source cannot signal, the end of a nap that
 * suits a wait which began at `idle_since`.
 */
int lull_arm_sources(struct lull_seat *seat, uint64_t now, uint64_t idle_since, uint64_t *until);

/* Waits in epoll, for ever or not at all, and notes which sources' descriptors have signalled. */
void lull_arm_collect(struct lull_seat *seat, bool wait);

/* Ends the watch over the sources, and gives the watch up. */
void lull_arm_finish(struct lull_seat *seat);

/*
 * Gives up the watch from inside the last look, whose `poll` has unlocked so that others can work
 * beside it. The followers would otherwise sleep until its handlers had returned.
 */
void lull_arm_leave_early(struct lull_seat *seat);

#endif
