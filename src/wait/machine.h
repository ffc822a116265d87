/* The settings that all of a process's waits go by. Async-signal-safe unless it says otherwise. */
#ifndef LULL_WAIT_MACHINE_H
#define LULL_WAIT_MACHINE_H

#include "sys/private.h"
#include "wait/policy.h"

/*
 * Checks every LULL_* variable, reads LULL_WAIT anew and starts the trace, as each create and join
 * does. Returns -errno with a message. Not async-signal-safe.
 */
LULL_PRIVATE int lull_settings_load(void);

/* The same, unless the last load went well. */
int lull_settings_load_once(void);

/* Makes the next of those a real load. */
void lull_settings_forget(void);

enum lull_wait_mode lull_machine_mode(void);

#endif
