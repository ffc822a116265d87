/* The state of a wait on an engine, and the ways in which it sleeps. */
#ifndef LULL_ENGINE_SLEEP_H
#define LULL_ENGINE_SLEEP_H

#include "engine/deferral.h"
#include "engine/standby.h"
#include "wait/wait.h"

struct lull_engine_wait {
    struct lull_wait waiter;
    struct lull_context *context;
    const struct lull_wait_ops *ops;
    bool done;     /* `ready` has returned true */
    unsigned hits; /* passes that handled events since the last sample for standby */
    /* Consecutive short sleeps as the leader in which the thread was woken with nothing to do. */
    unsigned futile_notifies;
    uint64_t first_futile_notify;
    struct lull_standby standby;
    struct lull_deferral deferral;
};

/* Calls `ready` unless it has already returned true, since it may consume what it waited for. */
static inline bool lull_engine_wait_is_ready(struct lull_engine_wait *wait)
{
    wait->done = wait->done || wait->ops->ready(wait->ops->arg);
    return wait->done;
}

/* Sleeps in whichever role suits, and then checks everything. Returns what a pass would. */
int lull_engine_wait_sleep(struct lull_engine_wait *wait);

/*
 * Goes on standby, in which it polls nothing, if the other threads keep the engine busy. Returns
 * false at once if they do not.
 */
bool lull_engine_wait_try_standby(struct lull_engine_wait *wait);

/* Must be called at the end of a wait that has taken a sample for standby. */
void lull_engine_wait_finish(struct lull_engine_wait *wait);

#endif
