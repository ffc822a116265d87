/* Tokens that any one waiter may take. They are relaxed, so only lull's fences order anything. */
#ifndef LULL_TESTS_TOKENS_H
#define LULL_TESTS_TOKENS_H

#include <stdatomic.h>
#include <stdbool.h>

static inline void tokens_add(atomic_int *tokens)
{
    atomic_fetch_add_explicit(tokens, 1, memory_order_relaxed);
}

static inline bool tokens_take(void *arg)
{
    atomic_int *tokens = arg;
    int count = atomic_load_explicit(tokens, memory_order_relaxed);
    while (count > 0 &&
           !atomic_compare_exchange_weak_explicit(tokens, &count, count - 1, memory_order_relaxed,
                                                  memory_order_relaxed)) {
    }
    return count > 0;
}

#endif
