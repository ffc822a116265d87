/*
 * Process-wide initialisation. lull has no init call of its own, so every call that creates an
 * object runs this first. It is not async-signal-safe.
 */
#ifndef LULL_INIT_INIT_H
#define LULL_INIT_INIT_H

#include "sys/private.h"

/*
 * Checks every LULL_* variable, starts the trace if LULL_TRACE is set, and reads LULL_WAIT again.
 * Returns 0, or a negative errno with an error message.
 */
LULL_PRIVATE int lull_init(void);

/*
 * The same for an object that only waits and may be created very often. It checks only the settings
 * that waits use, and does nothing if the last initialisation in this process succeeded.
 */
int lull_init_waiting(void);

#endif
