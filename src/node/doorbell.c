/* Waking other members. */
#include "node/node.h"

#include <sys/eventfd.h>

enum {
    WORD_BITS = 64
};

void lull_doorbell_wake(const struct lull_node *host, int member)
{
    lull_wake_record(&host->members[member].wake_note);
    eventfd_write(host->doorbells[member], 1);
}

void lull_doorbell_subscribe(const struct lull_node *host,
                             struct lull_doorbell_subscribers *ringers)
{
    /* The bit comes first, so that whoever clears `any` finds it. */
    atomic_fetch_or(&ringers->bits[host->self / WORD_BITS], UINT64_C(1) << host->self % WORD_BITS);
    atomic_store(&ringers->any, true);
    lull_fence();
}

void lull_doorbell_wake_subscribers(const struct lull_node *host,
                                    struct lull_doorbell_subscribers *ringers)
{
    atomic_store(&ringers->any, false);
    for (int word = 0; word * WORD_BITS < host->count; word++) {
        uint64_t bits =
            atomic_load(&ringers->bits[word]) != 0 ? atomic_exchange(&ringers->bits[word], 0) : 0;
        for (; bits != 0; bits &= bits - 1) {
            lull_doorbell_wake(host, word * WORD_BITS + __builtin_ctzll(bits));
        }
    }
}
