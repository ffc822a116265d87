/* Samples the CPU clock of a lock's owner; see wait/owner.h. */
#include "wait/owner.h"

#include <errno.h>

/*
 * A sample is a system call that takes a lock in the scheduler of the owner's CPU. So the first is
 * taken only when the wait has cost several times as much. The second follows at once, because it
 * takes two to see the clock stand still. The rest are further apart.
 */
#define FIRST_SAMPLE_NS (4 * LULL_US)
#define SECOND_SAMPLE_NS LULL_US
#define LATER_SAMPLE_NS (16 * LULL_US)

static bool is_sample_due(const struct lull_owner_samples *samples, uint64_t now)
{
    uint64_t interval = samples->count == 1 ? SECOND_SAMPLE_NS : LATER_SAMPLE_NS;
    return now - samples->sampled_at >= (samples->count == 0 ? FIRST_SAMPLE_NS : interval);
}

/* Returns false if the owner has exited, or has not run since the previous sample. */
static bool take_sample(struct lull_owner_samples *samples, uint64_t now)
{
    int saved_errno = errno;
    pid_t thread = (pid_t)(samples->tag >> LULL_OWNER_CPU_BITS);
    uint64_t previous_ns = samples->cpu_ns;
    samples->cpu_ns = thread != 0 ? lull_scheduler_cpu_ns(thread) : 0;
    samples->sampled_at = now;
    samples->count++;
    errno = saved_errno;
    return samples->cpu_ns > previous_ns;
}

enum lull_peer lull_owner_locate(struct lull_owner_samples *samples, uint32_t tag, int cpu,
                                 uint64_t now)
{
    if (tag != 0 && ((tag ^ (uint32_t)cpu) & LULL_OWNER_CPU_MASK) == 0) {
        return LULL_PEER_NOT_RUNNING;
    }
    if (samples->sampled_at == 0 || samples->tag != tag) {
        *samples = (struct lull_owner_samples){.tag = tag, .sampled_at = now};
    }
    return !is_sample_due(samples, now) || take_sample(samples, now) ? LULL_PEER_RUNNING
                                                                     : LULL_PEER_NOT_RUNNING;
}
