/* Helpers that set the thread's error message. The lull_fail functions return a negative errno. */
#ifndef LULL_SYS_ERROR_H
#define LULL_SYS_ERROR_H

#include "sys/private.h"
#include "sys/thread.h"

#include <lull/base.h>

#include <errno.h>

enum {
    LULL_ERROR_BYTES = 256
};

/*
 * The number of error messages that this thread has set. Comparing it before and after a callback
 * shows whether the callback set a message for its own failure.
 */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL unsigned lull_error_count;

/* Sets the message without copying it, so `message` must be a literal. Async-signal-safe. */
LULL_PRIVATE void lull_set_error_literal(const char *message);

static inline int lull_fail(int error, const char *message)
{
    lull_set_error_literal(message);
    return error;
}

/* Reports a failed system call: sets "cannot <action>: <strerror(errno)>", and returns -errno. */
LULL_PRIVATE int lull_fail_errno(const char *action);

static inline int lull_fail_memory(void)
{
    return lull_fail(-ENOMEM, "out of memory");
}

static inline int lull_fail_timeout(void)
{
    return lull_fail(-ETIMEDOUT, "the deadline passed before the condition became true");
}

#endif
