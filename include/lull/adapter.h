/*
 * What all adapters have in common. lull/verbs.h, lull/ofi.h, lull/ucx.h and lull/uring.h each turn
 * a completion queue that the caller owns into a source of an engine. Any thread may add such a
 * source, and so may a callback. The argument `out` may be NULL; otherwise it is set before any
 * callback can run.
 *
 * From the add until `release`, the queue must stay open and only the source may read it. Remove
 * the source with lull_source_remove(); completions that it has not yet taken stay in the queue. A
 * queue that cannot wake a sleeping thread is polled with backoff, and lull_source_signals()
 * returns false for it.
 *
 * These options mean the same in every adapter:
 *
 *   name      Names the source in error messages. It is copied. The default is the adapter's name.
 *   arg       Is passed to every callback.
 *   complete  Receives one batch of completions, in the queue's order, which is valid until it
 *             returns. It starts with the source's lock held, so batches are handled one at a time
 *             and it may post on the queue. It may call lull_source_unlock() once, after which
 *             other threads may handle later batches concurrently. An unserialized source holds no
 *             lock, and does not keep batches in order.
 *   release   Is optional. It runs once, after the last use of the queue, and may close the queue.
 *             It does not run if the add fails.
 *   flags     May hold LULL_SOURCE_LOW_PRIORITY, a poll mode, and LULL_SOURCE_THREAD_SAFE, which
 *             declares that several threads may use both the queue and the callbacks at once.
 *   batch     Limits the completions in one batch, to at most LULL_MAX_BATCH. The default is 16.
 */
#ifndef LULL_ADAPTER_H
#define LULL_ADAPTER_H

#include <lull/engine.h>

#define LULL_MAX_BATCH 64U

#endif
