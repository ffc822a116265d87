/* What the leader does with the sources before and after it sleeps. */
#ifndef LULL_ENGINE_ARM_H
#define LULL_ENGINE_ARM_H

#include "engine/types.h"

/*
 * Arms every source, polls it once more for events that came before the arming, and returns what a
 * pass would. It lowers `*until` to the time at which the sleep must end. That is the next timer's
 * deadline or, if some source cannot signal, the end of a timed sleep whose length suits a wait
 * that began at `idle_since`. The caller is the leader, and must call lull_leader_finish()
 * afterwards.
 */
int lull_arm_sources(struct lull_context *context, uint64_t now, uint64_t idle_since,
                     uint64_t *until);

/*
 * A thread that will check a condition of the application's and then sleep calls this first. An
 * event must already be able to wake it. Returns when a sleep that could last until `until` must
 * end.
 */
uint64_t lull_arm_outside_writers(const lull_engine *engine, uint64_t now, uint64_t idle_since,
                                  uint64_t until);

/*
 * Records which sources' descriptors have signalled. With `block`, it first sleeps until woken.
 * Returns true if the timerfd was the only descriptor that signalled.
 */
bool lull_arm_collect_signals(struct lull_context *context, bool block);

#endif
