/*
 * Whether the calling thread is inside a callback that must not block. Code that runs such
 * callbacks sets the flag around them, and every public call checks it before it blocks.
 *
 * A callback that leaves by longjmp() or an exception leaves the flag set. Without an unwinder that
 * cannot be told from a callback that is still running, so the error messages name both causes.
 */
#ifndef LULL_WAIT_CALLBACK_H
#define LULL_WAIT_CALLBACK_H

#include "sys/error.h"
#include "sys/private.h"
#include "sys/thread.h"

#include <stdbool.h>
#include <stdint.h>

/* Ends every error message that says that the thread is inside a callback. */
#define LULL_OR_LEFT_CALLBACK ", or this thread has left one by longjmp() or an exception"

LULL_PRIVATE extern LULL_THREAD_LOCAL bool lull_thread_in_callback;

static inline bool lull_in_callback(void)
{
    return lull_thread_in_callback;
}

/* Whether a public call must check its condition once, and return -EDEADLK if that is false. */
static inline bool lull_would_deadlock(uint64_t deadline)
{
    return deadline != 0 && lull_in_callback();
}

static inline int lull_fail_in_callback(void)
{
    return lull_fail(
        -EDEADLK,
        "a call that would block was made inside an engine's callback" LULL_OR_LEFT_CALLBACK);
}

#endif
