/*
 * Whether the calling thread is inside a callback that must not block. Code that runs such
 * callbacks sets the flag around them, and every public call that can block checks it first.
 */
#ifndef LULL_WAIT_CALLBACK_H
#define LULL_WAIT_CALLBACK_H

#include "sys/error.h"
#include "sys/private.h"
#include "sys/thread.h"

#include <stdbool.h>
#include <stdint.h>

LULL_PRIVATE extern LULL_THREAD_LOCAL bool lull_thread_in_callback;

static inline bool lull_in_callback(void)
{
    return lull_thread_in_callback;
}

/* Whether a public call must refuse this deadline with -EDEADLK. A deadline of 0 never blocks. */
static inline bool lull_would_deadlock(uint64_t deadline)
{
    return deadline != 0 && lull_in_callback();
}

static inline int lull_fail_in_callback(void)
{
    return lull_fail(-EDEADLK, "a call that can block was made inside an engine's callback");
}

#endif
