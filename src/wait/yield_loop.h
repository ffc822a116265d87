/*
 * Waits in another library that loops on sched_yield(), where lull sees nothing but those calls.
 *
 * Each call becomes one step of a wait. The library does not say when a wait ends, so a call begins
 * a new one if it comes from another site, or much later than calls usually follow each other. A
 * wrong guess costs only speed: the library checks its own condition after every step, and every
 * sleep has a timeout.
 */
#ifndef LULL_WAIT_YIELD_LOOP_H
#define LULL_WAIT_YIELD_LOOP_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Call it in place of sched_yield(). `site`, `name` and `is_measured` are as in lull_wait_options.
 * Set `may_be_working` if the library also yields between pieces of work. A run of short pieces
 * looks just like a long wait, and a sleep after each would slow it down many times. Returns the
 * time after the step.
 */
uint64_t lull_yield_loop_step(uintptr_t site, const char *name, bool may_be_working,
                              bool is_measured);

#endif
