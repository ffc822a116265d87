/* Waking other members of a node. node/doorbell.h argues that no wake-up is lost. */
#include "node/doorbell.h"

#include "sys/futex.h"

#include <sys/eventfd.h>

enum {
    WORD_BITS = 64
};

void lull_doorbell_wake(const struct lull_node *node, int member)
{
    lull_wake_record(&node->members[member].last_wake);
    eventfd_write(node->doorbells[member], 1);
}

void lull_doorbell_subscribe(const struct lull_node *node,
                             struct lull_doorbell_subscribers *subscribers)
{
    /* Set the bit before `any`, so that a notifier that then clears `any` finds the bit. */
    uint64_t bit = UINT64_C(1) << node->self % WORD_BITS;
    atomic_fetch_or(&subscribers->bits[node->self / WORD_BITS], bit);
    atomic_store(&subscribers->any, true);
    /* This orders the stores above before the caller's next check of its condition. */
    lull_fence();
}

void lull_doorbell_wake_subscribers(const struct lull_node *node,
                                    struct lull_doorbell_subscribers *subscribers)
{
    atomic_store(&subscribers->any, false);
    for (int word = 0; word * WORD_BITS < node->count; word++) {
        _Atomic uint64_t *mask = &subscribers->bits[word];
        uint64_t bits = atomic_load(mask) != 0 ? atomic_exchange(mask, 0) : 0;
        for (; bits != 0; bits &= bits - 1) {
            lull_doorbell_wake(node, word * WORD_BITS + __builtin_ctzll(bits));
        }
    }
}
