/*
 * A reusable barrier for the threads of one process.
 *
 * Parties are numbered from 0; any other number gets -EINVAL. Any thread may act for a party, one
 * thread at a time. What a party wrote before it arrived is visible to every party that has
 * completed that phase. Once all have arrived, each can complete with no further call by the
 * others.
 */
#ifndef LULL_BARRIER_H
#define LULL_BARRIER_H

#include <lull/clock.h>

#define LULL_MAX_PARTIES 65536U

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_barrier lull_barrier;

/* Takes 1 to LULL_MAX_PARTIES parties. Any thread; callbacks may. */
LULL_API int lull_barrier_create(unsigned parties, lull_barrier **out);

/*
 * Arrives without waiting. The party then completes the phase with lull_barrier_test() or
 * lull_barrier_wait(); until then, arriving again returns -EALREADY. Callbacks may.
 */
LULL_API int lull_barrier_arrive(lull_barrier *barrier, unsigned party);

/*
 * Returns 1 and completes the party's phase if all have arrived, 0 if some have not, and -EINVAL if
 * this party has not. Callbacks may.
 */
LULL_API int lull_barrier_test(lull_barrier *barrier, unsigned party);

/*
 * Arrives, unless the party already has, and returns 0 once all have. After -ETIMEDOUT the party
 * stays arrived, and its next wait or test resumes the same phase. Callbacks get -EDEADLK unless
 * the deadline is 0.
 */
LULL_API int lull_barrier_wait(lull_barrier *barrier, unsigned party, uint64_t deadline);

/*
 * May be called as soon as one party has completed the last phase, or when no party is in a call.
 * The others can still complete that phase, and the memory goes when the last has. NULL is ignored.
 * Any thread; callbacks may.
 */
LULL_API void lull_barrier_destroy(lull_barrier *barrier);

#ifdef __cplusplus
}
#endif
#endif
