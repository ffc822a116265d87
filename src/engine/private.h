/*
 * What the job library needs from the engine beyond <lull/engine.h>: two more source flags, and a
 * wait with more hooks. None of it is part of the ABI.
 */
#ifndef LULL_ENGINE_PRIVATE_H
#define LULL_ENGINE_PRIVATE_H

#include "sys/private.h"
#include "wait/policy.h"

#include <lull/engine.h>

/*
 * Used together with LULL_SOURCE_LOW_PRIORITY, for a source whose descriptor almost never signals.
 * The source is polled before each sleep and otherwise about twenty times a second, so it adds
 * nothing to the cost of a pass in a busy loop.
 */
#define LULL_SOURCE_INFREQUENT (1U << 16)

/*
 * The source's events arrive over a network. A reply takes a round trip on top of the peer's
 * wake-up, and a large transfer produces no event until it is complete. Waits on an engine with
 * such a source therefore spin for longer when no other thread needs the CPU.
 */
#define LULL_SOURCE_REMOTE (1U << 17)

/* The operations of one wait. Each of them is passed `arg`. */
struct lull_wait_ops {
    lull_ready_fn ready;
    void *arg;
    /* Optional: requests a wake-up from another process. Runs before the last `ready` check. */
    void (*prepare)(void *arg);
    /* Optional: says where the peer that will make `ready` true is running, relative to `cpu`. */
    enum lull_peer (*locate)(void *arg, int cpu);
    /*
     * The condition is the application's. The engine's lull_outside_writers may make it true, and
     * the wait may be deferred.
     */
    bool is_public;
};

/* How the application's waits learn of writes to their conditions from outside the process. */
struct lull_outside_writers {
    /*
     * Requests an event for the next such write, before the last check of a condition. It returns
     * false if some writes will cause none, and the sleep is then a timed one.
     */
    bool (*prepare)(void *arg);
    void *arg;
};

/* This applies to lull_progress_until() and to an external loop. Call it before any wait. */
LULL_PRIVATE void lull_engine_set_outside_writers(lull_engine *engine,
                                                  const struct lull_outside_writers *writers);

/* lull_progress_until(), with the hooks above. */
LULL_PRIVATE int lull_progress_until_ops(lull_engine *engine, const struct lull_wait_ops *ops,
                                         uint64_t deadline);

#endif
