/* What a mutator does around a sleep in one of lull's waits. */
#ifndef LULL_SAFEPOINT_SLEEP_H
#define LULL_SAFEPOINT_SLEEP_H

#include "wait/sleep_hook.h"

/*
 * The sleep hook of an attached thread. It marks the thread as asleep, for the report on late
 * threads. In each world with LULL_WORLD_SLEEP_IS_NATIVE, it makes the sleep a native region.
 */
void lull_mutator_sleep(lull_sleep_fn sleep, lull_sleep_fn pass_on, void *arg);

#endif
