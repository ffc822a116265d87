/* The process's cached value of LULL_WAIT. Async-signal-safe. */
#ifndef LULL_WAIT_MODE_H
#define LULL_WAIT_MODE_H

#include "wait/policy.h"

/* Returns the cached value. The first call reads the variable. */
enum lull_wait_mode lull_wait_get_mode(void);

/* Reads the variable again, and returns its value. */
enum lull_wait_mode lull_wait_reload_mode(void);

#endif
