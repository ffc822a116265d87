/*
 * An asymmetric store-load fence among processes, like that of sys/membarrier.h among threads. The
 * light half is only a compiler barrier, and may be used once the process has registered.
 */
#ifndef LULL_NODE_FENCE_H
#define LULL_NODE_FENCE_H

#include <linux/membarrier.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Returns false if the kernel refuses. */
static inline bool lull_node_fence_register(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
}

static inline void lull_node_fence_light(void)
{
    atomic_signal_fence(memory_order_seq_cst);
}

/*
 * Returns false if the kernel refuses. It interrupts every CPU that is running a registered
 * process, so it must be rare.
 */
static inline bool lull_node_fence_heavy(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0;
}

#endif
