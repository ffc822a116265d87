/* Samples the CPU clock of a lock's owner; see wait/owner.h. */
#include "wait/owner.h"

#include <errno.h>

/*
 * A sample is a system call that takes a lock in the scheduler of the owner's CPU. So the first is
 * taken only when the wait has cost many times as much. The second follows at once, because it
 * takes two to see the clock stand still. The rest are further apart.
 */
#define FIRST_SAMPLE_NS (8 * LULL_US)
#define SECOND_SAMPLE_NS LULL_US
#define LATER_SAMPLE_NS (16 * LULL_US)

/*
 * A sample also makes the scheduler check the owner's time slice. If other threads want that CPU,
 * the owner is then preempted while it holds the lock, and not at the next tick. So a thread that
 * has found an owner not running takes no samples for many time slices, and sleeps instead.
 */
#define NO_SAMPLES_NS (200 * LULL_MS)

static LULL_THREAD_LOCAL uint64_t no_samples_until;

static pid_t thread_of(uint32_t tag)
{
    return (pid_t)((tag & LULL_OWNER_THREAD) >> LULL_OWNER_THREAD_SHIFT);
}

static bool is_sample_due(const struct lull_owner_samples *samples, uint64_t now)
{
    uint64_t interval = samples->count == 1 ? SECOND_SAMPLE_NS : LATER_SAMPLE_NS;
    return now - samples->sampled_at >= (samples->count == 0 ? FIRST_SAMPLE_NS : interval);
}

/* Returns false if the owner has exited, or has not run since the previous sample. */
static bool take_sample(struct lull_owner_samples *samples, uint64_t now)
{
    int saved_errno = errno;
    uint64_t previous_ns = samples->cpu_ns;
    samples->cpu_ns = lull_scheduler_cpu_ns(thread_of(samples->tag));
    samples->sampled_at = now;
    samples->count++;
    errno = saved_errno;
    return samples->cpu_ns > previous_ns;
}

enum lull_peer lull_owner_locate(struct lull_owner_samples *samples, uint32_t tag, int cpu,
                                 uint64_t now)
{
    /* The caller's own tag is left from before, if the new owner has yet to store one. */
    bool is_known = thread_of(tag) != 0 && thread_of(tag) != lull_scheduler_self();
    if (is_known && ((tag ^ (uint32_t)cpu) & LULL_OWNER_CPU) == 0) {
        return LULL_PEER_NOT_RUNNING;
    }
    if (samples->sampled_at == 0 || samples->tag != tag) {
        bool has_relocked = is_known && ((tag ^ samples->tag) & ~LULL_OWNER_COUNT) == 0;
        *samples = (struct lull_owner_samples){
            .tag = tag, .has_relocked = has_relocked, .sampled_at = now};
    }
    if (!is_sample_due(samples, now)) {
        return LULL_PEER_RUNNING;
    }
    if (!is_known || now < no_samples_until) {
        return LULL_PEER_NOT_RUNNING;
    }
    if (take_sample(samples, now)) {
        return LULL_PEER_RUNNING;
    }
    no_samples_until = now + NO_SAMPLES_NS;
    return LULL_PEER_NOT_RUNNING;
}
