/*
 * The supervisor is the pool's first thread. It starts every worker, so that workers inherit their
 * scheduling settings from it and not from a submitter: an unprivileged thread cannot undo an
 * inherited nice value. While the pool has work, the supervisor also runs the controller. Otherwise
 * it sleeps until it is woken. It exits once the pool is closing and every worker has been joined.
 */
#ifndef LULL_POOL_SUPERVISOR_H
#define LULL_POOL_SUPERVISOR_H

#include "pool/state.h"
#include "sys/affinity.h"

/* Starts the thread on `cpus` and waits until it is ready. Call it without the lock. */
int lull_supervisor_start(lull_pool *pool, const struct lull_cpu_mask *cpus);

#endif
