/*
 * An asymmetric store-load fence. If one thread does
 *     store A; lull_fence_light(); load B
 * and another does
 *     store B; lull_fence_heavy(); load A
 * then at least one of them sees the other's store. Where the kernel allows membarrier, the light
 * half costs nothing and the heavy half takes microseconds. Elsewhere both are ordinary fences.
 */
#ifndef LULL_SYS_MEMBARRIER_H
#define LULL_SYS_MEMBARRIER_H

#include "sys/cpu.h"

/* Set once membarrier has been refused, and never cleared. */
extern __attribute__((visibility("hidden"))) atomic_bool lull_membarrier_refused;

/* Call it before the first use of either half. */
void lull_membarrier_register(void);

static inline void lull_fence_light(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (LULL_UNLIKELY(LULL_GET(&lull_membarrier_refused))) {
        lull_fence();
    }
    atomic_signal_fence(memory_order_seq_cst);
}

void lull_fence_heavy(void);

#endif
