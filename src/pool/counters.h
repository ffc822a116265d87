/* The pool's counters, and the accounting of its workers' CPU time. */
#ifndef LULL_POOL_COUNTERS_H
#define LULL_POOL_COUNTERS_H

#include "pool/lock.h"

/* Adds the worker's new CPU time to the pool's charged or exempt total. */
void lull_worker_account_cpu(struct lull_worker *worker);

/* The same for every worker. */
void lull_pool_account_cpu(lull_pool *pool);

/* Sets what lull_pool_is_throttled() returns, and traces a change. */
void lull_pool_set_throttled(lull_pool *pool, bool throttled, uint64_t now);

/* Has the trace writer read the pool's counters from now on. Call it without the lock. */
void lull_pool_trace_counters(lull_pool *pool);

#endif
