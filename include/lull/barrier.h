/*
 * A reusable barrier for the threads of one process.
 *
 * The parties are numbered from 0, and a call with a number out of range returns -EINVAL. Any
 * thread may act for a party, but only one thread at a time. Whatever a party wrote before it
 * arrived is visible to every party that has completed that phase. Once all parties have arrived,
 * each of them can complete the phase without any further call by the others.
 */
#ifndef LULL_BARRIER_H
#define LULL_BARRIER_H

#include <lull/clock.h>

#define LULL_MAX_PARTIES 65536U

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_barrier lull_barrier;

/* Creates a barrier for 1 to LULL_MAX_PARTIES parties. Any thread or callback may call it. */
LULL_API int lull_barrier_create(unsigned parties, lull_barrier **out);

/*
 * Arrives at the barrier without waiting. The party then completes the phase with
 * lull_barrier_test() or lull_barrier_wait(). Until it has, arriving again returns -EALREADY. Any
 * thread or callback that acts for the party may call it.
 */
LULL_API int lull_barrier_arrive(lull_barrier *barrier, unsigned party);

/*
 * Checks whether all parties have arrived. If they have, it completes the phase for this party and
 * returns 1. Otherwise it returns 0. Returns -EINVAL if this party has not arrived. Any thread or
 * callback that acts for the party may call it.
 */
LULL_API int lull_barrier_test(lull_barrier *barrier, unsigned party);

/*
 * Waits until all parties have arrived, and returns 0. It first arrives, unless the party has
 * already done so. After -ETIMEDOUT the party still counts as arrived, and its next wait or test
 * resumes the same phase. Any thread that acts for the party may call it. In a callback it
 * succeeds if all other parties have arrived. Otherwise, unless the deadline is 0, it returns
 * -EDEADLK without arriving.
 */
LULL_API int lull_barrier_wait(lull_barrier *barrier, unsigned party, uint64_t deadline);

/*
 * Destroys a barrier. Call it once any party has completed the last phase, or when no party is
 * inside a call. The other parties can still complete that phase, and the memory is freed when the
 * last of them has. A NULL barrier is ignored. Any thread or callback may call it.
 */
LULL_API void lull_barrier_destroy(lull_barrier *barrier);

#ifdef __cplusplus
}
#endif
#endif
