/* The storage class of lull's thread-local variables, and the calling thread's id. */
#ifndef LULL_SYS_THREAD_H
#define LULL_SYS_THREAD_H

#include <sys/syscall.h>
#include <unistd.h>

/* This is gettid(), which glibc has only from version 2.30 on. */
static inline pid_t lull_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/*
 * The default TLS model calls into the dynamic linker, which may allocate on a thread's first
 * access. The initial-exec model does not. Under dlopen it uses a small fixed reserve of static
 * TLS, so keep these variables few and small.
 */
#if !defined(__SANITIZE_ADDRESS__)
#define LULL_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
/*
 * gcc's sanitizers check an initial-exec address for NULL by testing the flags of an `add`. The
 * linker turns that instruction into a `lea`, which sets no flags.
 */
#define LULL_THREAD_LOCAL _Thread_local
#endif

#endif
