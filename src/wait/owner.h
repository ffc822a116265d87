/*
 * Finds out whether the owner of a lock is running.
 *
 * The owner stores a tag in the lock, which holds its thread id and its CPU. A contender on that
 * same CPU knows that the owner is not running there. Otherwise, once a wait has lasted some
 * microseconds, the contender reads the owner's CPU clock from time to time. That clock stands
 * still while the owner is preempted or blocked. A wrong tag affects only the speed of a wait.
 */
#ifndef LULL_WAIT_OWNER_H
#define LULL_WAIT_OWNER_H

#include "sys/scheduler.h"
#include "wait/policy.h"

/* The fields of a tag. Linux's thread ids have at most 22 bits. */
#define LULL_OWNER_CPU 0x000000ffU /* CPUs whose numbers differ by 256 count as one */
#define LULL_OWNER_THREAD 0x3fffff00U
#define LULL_OWNER_COUNT 0xc0000000U /* it changes with every acquisition */
#define LULL_OWNER_THREAD_SHIFT 8

/* Returns the calling thread's id and CPU. Call it before taking the lock, to hold that briefly. */
static inline uint32_t lull_owner_self(void)
{
    return (uint32_t)lull_scheduler_self() << LULL_OWNER_THREAD_SHIFT |
           ((uint32_t)lull_scheduler_cpu() & LULL_OWNER_CPU);
}

/* Returns the tag that the new owner `self` stores in place of the `previous` one. */
static inline uint32_t lull_owner_tag(uint32_t self, uint32_t previous)
{
    return ((previous | ~LULL_OWNER_COUNT) + 1) | self;
}

/* What one contender has observed of the owner. All zeroes is the initial state. */
struct lull_owner_samples {
    uint32_t tag;
    unsigned count;
    bool has_relocked;   /* the owner has released the lock and taken it again */
    uint64_t sampled_at; /* the time of the last sample, or when the tag was first seen */
    uint64_t cpu_ns;     /* the owner's CPU time in the last sample */
};

/*
 * Returns LULL_PEER_RUNNING or LULL_PEER_NOT_RUNNING, for a contender on `cpu`. A tag of 0 stands
 * for an unknown owner, which counts as running only until the first sample is due.
 */
enum lull_peer lull_owner_locate(struct lull_owner_samples *samples, uint32_t tag, int cpu,
                                 uint64_t now);

#endif
