/* A mutator's changes to its own safepoint word. See acknowledge.h. */
#include "safepoint/acknowledge.h"

#include "safepoint/signal.h"
#include "safepoint/synchronize.h"

bool lull_mutator_acknowledge(lull_mutator *self, uint32_t extra)
{
    uint32_t word = atomic_load(&self->word);
    uint32_t next = 0;
    do {
        if ((word & LULL_MUST_STOP) == 0) {
            return false;
        }
        next = (word & LULL_ARMED) != 0 ? (word & ~LULL_ARMED) | LULL_STOPPED : word;
    } while (!atomic_compare_exchange_weak(&self->word, &word, next | extra));
    if ((word & LULL_ARMED) != 0) {
        lull_synchronize_acknowledge(self);
    }
    return true;
}

static bool is_send_complete(void *mutator)
{
    return (atomic_load(&((lull_mutator *)mutator)->word) & LULL_SENDING) == 0;
}

uint32_t lull_mutator_drain_signal(lull_mutator *self)
{
    uint32_t word = atomic_load(&self->word);
    if ((word & (LULL_SENDING | LULL_SENT)) == 0) {
        return word;
    }
    lull_wait_until(is_send_complete, self,
                    (struct lull_wait_options){
                        .deadline = LULL_FOREVER, .site = (uintptr_t)self, .is_urgent = true});
    word = atomic_fetch_and(&self->word, ~LULL_SENT) & ~LULL_SENT;
    /*
     * Do this even if `is_signal_pending` is clear, since a foreign signal of the same number may
     * have cleared it.
     */
    lull_signal_deliver_pending();
    return word;
}

void lull_mutator_acknowledge_natively(lull_mutator *self)
{
    lull_critical_begin();
    do {
        lull_mutator_acknowledge(self, 0);
    } while ((lull_mutator_drain_signal(self) & (LULL_ARMED | LULL_SENDING)) != 0);
    lull_critical_end();
}
