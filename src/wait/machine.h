/* What all of a process's waits know of the machine. Async-signal-safe unless it says otherwise. */
#ifndef LULL_WAIT_MACHINE_H
#define LULL_WAIT_MACHINE_H

#include "sys/private.h"
#include "wait/policy.h"

/*
 * Checks every LULL_* variable, reads LULL_WAIT anew and starts the trace, as each create and join
 * does. Returns -errno with a sentence. Not async-signal-safe.
 */
LULL_PRIVATE int lull_settings_load(void);

/* The same, unless the last load went well. */
int lull_settings_load_once(void);

/* Makes the next of those a real load. */
void lull_settings_forget(void);

enum lull_wait_mode lull_machine_mode(void);

/* Under the scheduler's shortest time slice, and far over a turn of threads that yield back. */
#define LULL_SLOW_YIELD_NS (500 * LULL_US)

/* Whether a yield on this CPU is likely to give a whole time slice away. Ask as time passes. */
bool lull_machine_has_stranger(int cpu, uint64_t now);

/* Either, if it took a time slice, shows a stranger; a spin shows it at no cost. */
void lull_machine_note_yield(int cpu, uint64_t start, uint64_t end);
void lull_machine_note_spin(int cpu, uint64_t start, uint64_t end);

#endif
