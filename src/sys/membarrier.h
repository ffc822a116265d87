/*
 * A store-load fence in two unequal halves. Where one thread does
 *     store A; lull_fence_light(); load B
 * and another does
 *     store B; lull_fence_heavy(); load A
 * at least one of them sees the other's store. The light half is free where the kernel allows
 * membarrier, and the heavy half then takes microseconds. Elsewhere both are ordinary fences.
 */
#ifndef LULL_SYS_MEMBARRIER_H
#define LULL_SYS_MEMBARRIER_H

#include "sys/cpu.h"

/* Set once membarrier has been refused, and never cleared. */
extern __attribute__((visibility("hidden"))) atomic_bool lull_membarrier_refused;

/* Must come before the first use of either half. */
void lull_membarrier_register(void);

static inline void lull_fence_light(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (LULL_UNLIKELY(atomic_load_explicit(&lull_membarrier_refused, memory_order_relaxed))) {
        lull_fence();
    }
    atomic_signal_fence(memory_order_seq_cst);
}

void lull_fence_heavy(void);

#endif
