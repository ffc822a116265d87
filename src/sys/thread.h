/* Thread-local storage. */
#ifndef LULL_SYS_THREAD_H
#define LULL_SYS_THREAD_H

#include "sys/private.h"

#include <stdbool.h>
#include <stddef.h>

/*
 * The default model calls into the dynamic linker, which may allocate on a thread's first use. This
 * one draws on a small reserve under dlopen, so keep these variables few and small.
 */
#if !defined(__SANITIZE_ADDRESS__)
#define LULL_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
/* gcc's null check for that model reads the flags of an `add` that the linker makes a `lea`. */
#define LULL_THREAD_LOCAL _Thread_local
#endif

#endif
