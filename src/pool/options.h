/* Validation of a pool's options. */
#ifndef LULL_POOL_OPTIONS_H
#define LULL_POOL_OPTIONS_H

#include "pool/state.h"
#include "sys/affinity.h"

/*
 * Stores the options, the name and the workers' signal mask in a new pool, and the CPUs for its
 * threads in `cpus`. Returns 0 or a negative errno. It needs no lock.
 */
int lull_pool_read_options(const lull_pool_options *given, lull_pool *pool,
                           struct lull_cpu_mask *cpus);

#endif
