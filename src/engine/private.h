/* What the job layer needs beyond the public calls: two flags, and a wait with two more hooks. */
#ifndef LULL_ENGINE_PRIVATE_H
#define LULL_ENGINE_PRIVATE_H

#include "sys/private.h"
#include "wait/policy.h"

#include <lull/engine.h>

/*
 * With LULL_SOURCE_LOW_PRIORITY: the source is polled before each sleep, and otherwise about twenty
 * times a second. For a descriptor that almost never signals; it costs a busy pass nothing.
 */
#define LULL_SOURCE_INFREQUENT (1U << 16)

/*
 * Its events come over a network. An answer takes a round trip on top of the peer's wake-up, and a
 * transfer shows nothing until it is whole, so waits get a larger budget where the CPU is free.
 */
#define LULL_SOURCE_REMOTE (1U << 17)

struct lull_wait_ops {
    lull_ready_fn ready;
    void *arg;
    /* Optional: asks another process for a wake-up. Runs before the last look before a sleep. */
    void (*prepare)(void *arg);
    /* Optional: where whoever will make `ready` true is, seen from `cpu`. */
    enum lull_peer (*locate)(void *arg, int cpu);
};

LULL_PRIVATE int lull_progress_until_ops(lull_engine *engine, const struct lull_wait_ops *ops,
                                         uint64_t deadline);

#endif
