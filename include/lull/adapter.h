/*
 * What the adapters share. lull/verbs.h, lull/ofi.h, lull/ucx.h and lull/uring.h each make a source
 * of a queue that the caller owns. Any thread may add one, and so may callbacks. `out` may be NULL,
 * and is set before any callback can run.
 *
 * From then until `release`, only the source reads the queue, and the queue stays open. Remove it
 * with lull_source_remove(); completions that it has not taken stay in the queue. A queue that
 * cannot wake a sleeper is polled at a backed-off rate, and lull_source_signals() is false.
 *
 * These options mean the same in every adapter:
 *
 *   name      For messages; copied. Default: the adapter's name.
 *   arg       Passed to every callback.
 *   complete  Gets one batch, in the queue's order, valid until it returns. It starts under the
 *             source's lock, so batches are handled one at a time and it may post on the queue. It
 *             may call lull_source_unlock() once; other threads then handle later batches beside
 *             it. An unserialized source holds no lock, and keeps no order between batches.
 *   release   Optional: runs once, after the last use, and may close the queue. It does not run if
 *             the add fails.
 *   flags     LULL_SOURCE_LOW_PRIORITY, a poll mode, and LULL_SOURCE_THREAD_SAFE, which declares
 *             that both the queue and the callbacks may be used by several threads at once.
 *   batch     The most completions in a batch, up to LULL_MAX_BATCH. Default 16.
 */
#ifndef LULL_ADAPTER_H
#define LULL_ADAPTER_H

#include <lull/engine.h>

#define LULL_MAX_BATCH 64U

#endif
