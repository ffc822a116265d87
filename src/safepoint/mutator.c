/* Finding the calling thread's mutator, and a mutator's user data. */
#include "safepoint/mutator.h"

LULL_THREAD_LOCAL struct lull_mutator_thread lull_mutator_thread;

lull_mutator *lull_mutator_current(const lull_world *world)
{
    lull_mutator *mutator = LULL_GET(&lull_mutator_thread.mutators);
    while (mutator != NULL && mutator->world != world) {
        mutator = LULL_GET(&mutator->sibling);
    }
    return mutator;
}

void lull_mutator_unlink(lull_mutator *self)
{
    _Atomic(lull_mutator *) *link = &lull_mutator_thread.mutators;
    while (LULL_GET(link) != self) {
        link = &LULL_GET(link)->sibling;
    }
    LULL_SET(link, LULL_GET(&self->sibling));
}

void *lull_mutator_data(const lull_mutator *mutator)
{
    /* Pairs with lull_mutator_set_data(), so that the reader sees what the pointer points to. */
    return atomic_load_explicit(&mutator->data, memory_order_acquire);
}

void lull_mutator_set_data(lull_mutator *self, void *data)
{
    atomic_store_explicit(&self->data, data, memory_order_release);
}
