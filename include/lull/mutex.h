/*
 * A mutex and a condition variable whose waits spin or sleep, whichever is cheaper at the moment.
 *
 * Both are ready for use when all their bytes are zero, and neither has to be destroyed. They must
 * not be moved while they are in use. Their users must be threads of one process, and must use the
 * same copy of liblull.
 *
 * Any thread or callback may call every function here, with any deadline. A callback that blocks
 * delays its source's other events, so it must not wait for anything that needs those events. The
 * calls allocate nothing, preserve errno and are not cancellation points.
 */
#ifndef LULL_MUTEX_H
#define LULL_MUTEX_H

#include <lull/clock.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A mutex is not recursive: a thread that locks it twice waits for itself. Any thread may unlock
 * it, so a fiber may hold it while it moves to another thread.
 */
typedef struct lull_mutex {
    uint32_t private_words[2];
} lull_mutex;

/*
 * Locks the mutex, and returns 0. Returns -ETIMEDOUT if it is still unavailable after the deadline,
 * and -EINVAL if `mutex` is NULL. With a deadline of 0, it tries once and never yields or sleeps.
 * Signals do not end the wait.
 *
 * A waiting thread spins only while the owner is running on another CPU. Newcomers may overtake it
 * at first, but it does not starve: once it has waited for half a millisecond, it can reserve the
 * mutex, and the oldest reservation wins. A reserved mutex is unavailable to other threads even
 * while it is unlocked. A reservation that is not used lapses, normally after 2 ms, so a waiter
 * that has been suspended does not block the others.
 */
LULL_API int lull_mutex_lock(lull_mutex *mutex, uint64_t deadline);

/*
 * Unlocks the mutex. It makes no system call if no thread is asleep on it. The call does not access
 * the mutex once another thread can lock it, so that thread may unlock and free it at once. If the
 * mutex is not locked, the call only sets the message of lull_last_error().
 *
 * The child of a fork() may unlock and use a mutex that the forking thread held.
 */
LULL_API void lull_mutex_unlock(lull_mutex *mutex);

/*
 * A condition variable. It may be freed once every wait on it has returned, even if the signal or
 * broadcast that ended the last wait has not. Unlike a pthread_cond_t, it is still in use by
 * waiters that a broadcast has woken. The child of a fork() must set it to zero if other threads
 * may have been waiting on it.
 */
typedef struct lull_cond {
    uint64_t private_word;
} lull_cond;

/*
 * Unlocks the mutex, which the caller holds, waits for a signal, and locks the mutex again. No
 * signal that follows the unlock is missed. Returns 0 when woken, which may also happen without a
 * signal, so call it in a loop:
 *
 *     while (!ready && lull_cond_wait(&cond, &mutex, deadline) == 0) {
 *     }
 *
 * Returns -ETIMEDOUT after the deadline, and has then consumed no signal. Either way the caller
 * holds the mutex again, however long that takes. With a deadline of 0, it times out without
 * unlocking. Returns -EPERM if the mutex is not locked, and -EINVAL if either pointer is NULL.
 */
LULL_API int lull_cond_wait(lull_cond *cond, lull_mutex *mutex, uint64_t deadline);

/*
 * Wakes at least one waiting thread, if there is one. It prefers threads that have not gone to
 * sleep yet, which need no system call, but does not pass over the sleeping ones for ever. Change
 * the condition under the mutex, and then call this with or without holding it.
 */
LULL_API void lull_cond_signal(lull_cond *cond);

/* Like lull_cond_signal(), but wakes all waiting threads. */
LULL_API void lull_cond_broadcast(lull_cond *cond);

#ifdef __cplusplus
}
#endif
#endif
