/*
 * A thread's sleep hook, through which a higher part learns when the thread sleeps in one of lull's
 * waits, and can delay its return. A wait that only spins never reads the hook.
 */
#ifndef LULL_WAIT_SLEEP_HOOK_H
#define LULL_WAIT_SLEEP_HOOK_H

#include "sys/thread.h"

#include <pthread.h>

/* Makes the system call that sleeps or wakes. It must run none of the application's code. */
typedef void (*lull_sleep_fn)(void *arg);

/*
 * If it is not NULL, it must call sleep(arg) once, and leave errno as that call left it. If it is
 * then going to block, it must first call pass_on(arg), unless that is NULL.
 */
extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL void (*lull_sleep_hook)(lull_sleep_fn sleep, lull_sleep_fn pass_on, void *arg);

/*
 * Calls sleep(arg) through the thread's hook. The hook may block afterwards for any time. So if the
 * sleep can take a wake that only one of several threads gets, `pass_on` must wake another.
 */
void lull_sleep_through_hook(lull_sleep_fn sleep, lull_sleep_fn pass_on, void *arg);

/* Runs the hook around an empty sleep, for a wait that LULL_WAIT forbids to sleep. */
void lull_sleep_hook_poll(void);

/* pthread_join(), through the hook. */
void lull_sleep_join(pthread_t thread);

#endif
