/*
 * Waits in another library that uses a POSIX condition variable. lull spins or yields first, and
 * leaves the sleeping to the condition variable itself.
 *
 * While it spins, the thread watches a counter that lull_condition_signal() increments. A signal
 * that is sent in any other way would not end the spin, so the thread never goes from there
 * straight to sleep. It returns to the library, as from a spurious wake-up, which makes the library
 * check its predicate under the mutex. Only the next call sleeps. No wake-up can therefore be lost,
 * whichever calls on the condition variable come here.
 */
#ifndef LULL_WAIT_CONDITION_H
#define LULL_WAIT_CONDITION_H

#include "wait/wait.h"

#include <pthread.h>

/*
 * Call it in place of pthread_cond_wait(), but only where the library checks its predicate again
 * after each return. The deadline in `options` must be LULL_FOREVER.
 */
int lull_condition_wait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                        struct lull_wait_options options);

/* Call it in place of pthread_cond_signal(). */
int lull_condition_signal(pthread_cond_t *cond);

#endif
