/*
 * Doorbells: how one member of a node wakes another. A doorbell is an eventfd that nobody reads, so
 * its owner must watch it edge-triggered.
 *
 * A member that waits for a condition in shared memory subscribes to it, and then checks the
 * condition once more before it sleeps. Whoever makes the condition true then checks for
 * subscribers. Each side writes before it reads, in sequentially consistent order, so at least one
 * of them sees the other's write and no wake-up is lost. tests/models/relacy/queue.c checks this.
 */
#ifndef LULL_NODE_DOORBELL_H
#define LULL_NODE_DOORBELL_H

#include "node/node.h"

/* The members that want to be woken when some condition becomes true. It is in shared memory. */
struct lull_doorbell_subscribers {
    LULL_OWN_LINE atomic_bool any; /* may safely be true while no bit is set */
    LULL_OWN_LINE _Atomic uint64_t bits[LULL_NODE_MAX_MEMBERS / 64];
};

void lull_doorbell_wake(const struct lull_node *node, int member);

/* Subscribes the caller for one wake-up. Check the condition once more afterwards. */
void lull_doorbell_subscribe(const struct lull_node *node,
                             struct lull_doorbell_subscribers *subscribers);

/* The slow path of lull_doorbell_notify(). */
void lull_doorbell_wake_subscribers(const struct lull_node *node,
                                    struct lull_doorbell_subscribers *subscribers);

/* Wakes and removes all subscribers. Call it after a seq_cst write has made the condition true. */
static inline void lull_doorbell_notify(const struct lull_node *node,
                                        struct lull_doorbell_subscribers *subscribers)
{
    if (LULL_UNLIKELY(atomic_load(&subscribers->any))) {
        lull_doorbell_wake_subscribers(node, subscribers);
    }
}

#endif
