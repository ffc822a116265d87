/* Short ways to fail with a sentence. Each returns the negative errno. */
#ifndef LULL_SYS_ERROR_H
#define LULL_SYS_ERROR_H

#include "sys/private.h"
#include "sys/thread.h"

#include <lull/base.h>

#include <errno.h>

enum {
    LULL_ERROR_BYTES = 256
};

/* How many sentences the thread has set: it tells whether a callback explained its own failure. */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL unsigned lull_error_count;

/* Keeps the pointer, so `sentence` must be a literal. Async-signal-safe. */
LULL_PRIVATE void lull_set_error_literal(const char *sentence);

static inline int lull_fail(int error, const char *sentence)
{
    lull_set_error_literal(sentence);
    return error;
}

/* After a system call has failed: "cannot <action>: <what errno says>". */
LULL_PRIVATE int lull_fail_errno(const char *action);

static inline int lull_fail_memory(void)
{
    return lull_fail(-ENOMEM, "out of memory");
}

static inline int lull_fail_no_condition(void)
{
    return lull_fail(-EINVAL, "a wait needs a `ready` function");
}

static inline int lull_fail_timeout(void)
{
    return lull_fail(-ETIMEDOUT, "the deadline passed before the condition became true");
}

static inline int lull_fail_in_callback(void)
{
    return lull_fail(-EDEADLK, "a call that can block was made inside an engine's callback");
}

#endif
