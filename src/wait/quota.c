/*
 * Samples the cgroup to find out whether its CPU quota is tight. A quota becomes tight when the
 * cgroup is throttled or uses more than the quota. It stays tight until the usage has been below
 * half of the quota for STAYS_TIGHT_NS.
 */
#include "wait/quota.h"

#include "clock/clock.h"
#include "sys/cgroup.h"
#include "sys/cpu.h"

#include <errno.h>
#include <pthread.h>

/* The sampling interval, which is the kernel's default quota period. */
#define SAMPLE_NS (100 * LULL_MS)

/* Usage drops as soon as waits stop spinning, so low usage counts only once it lasts this long. */
#define STAYS_TIGHT_NS (2 * LULL_SECOND)

enum {
    /* With very many mounts, the interval grows to keep sampling below 1/500 of the time. */
    SAMPLE_COST_FACTOR = 500,
    /*
     * Spinning may still use 1/50 of a tight quota. Without any long spins, two threads that reply
     * to each other quickly would never discover that, and sleeping would cost them more CPU time
     * than spinning.
     */
    ALLOWANCE_FACTOR = 50
};

static struct {
    LULL_OWN_LINE _Atomic uint64_t next_sample; /* LULL_FOREVER while a thread is sampling */
    _Atomic uint64_t tight_millicpus;           /* the quota while it is tight, or 0 */
    LULL_OWN_LINE _Atomic uint64_t next_grant;
    /* Only the thread that is taking a sample uses the remaining fields. */
    LULL_OWN_LINE struct lull_quota last;
    uint64_t last_time;
    uint64_t last_process_ns;
    uint64_t tight_until;
    struct lull_cgroup_scratch scratch;
} monitor;

/* A thread that was taking a sample does not exist in a forked child. */
static void reset_in_child(void)
{
    monitor.last.millicpus = 0;
    atomic_store(&monitor.next_sample, 0);
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static void take_sample(uint64_t now)
{
    struct lull_quota quota = lull_cgroup_quota(&monitor.scratch);
    uint64_t process_ns = quota.millicpus != 0 ? lull_read_clock(CLOCK_PROCESS_CPUTIME_ID) : 0;
    if (quota.millicpus != 0 && monitor.last.millicpus != 0) {
        /* cgroup v1 reports usage in another hierarchy, so use the process's as a lower bound. */
        uint64_t used = lull_max(lull_sub_time(quota.usage_ns, monitor.last.usage_ns),
                                 lull_sub_time(process_ns, monitor.last_process_ns));
        uint64_t allowed = lull_sub_time(now, monitor.last_time) / 1000 * quota.millicpus;
        bool was_tight = now < monitor.tight_until;
        if (quota.throttles > monitor.last.throttles ||
            used > (was_tight ? allowed / 2 : allowed)) {
            monitor.tight_until = now + STAYS_TIGHT_NS;
        }
    }
    LULL_SET(&monitor.tight_millicpus, now < monitor.tight_until ? quota.millicpus : 0);
    monitor.last = quota;
    monitor.last_time = now;
    monitor.last_process_ns = process_ns;
}

void lull_quota_refresh(uint64_t now)
{
    uint64_t due = LULL_GET(&monitor.next_sample);
    if (now < due || !atomic_compare_exchange_strong(&monitor.next_sample, &due, LULL_FOREVER)) {
        return;
    }
    int saved_errno = errno;
    uint64_t before = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    take_sample(now);
    uint64_t cost = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    errno = saved_errno;
    uint64_t interval = lull_min(lull_max(SAMPLE_NS, cost * SAMPLE_COST_FACTOR), LULL_SECOND);
    /* Publishes the sampling fields to the next thread that wins the compare-exchange above. */
    atomic_store_explicit(&monitor.next_sample, now + interval, memory_order_release);
}

bool lull_quota_grants(uint64_t now, uint64_t spin_ns)
{
    uint64_t millicpus = LULL_GET(&monitor.tight_millicpus);
    if (millicpus == 0) {
        return true;
    }
    uint64_t due = LULL_GET(&monitor.next_grant);
    return now >= due &&
           atomic_compare_exchange_strong(&monitor.next_grant, &due,
                                          now + spin_ns * ALLOWANCE_FACTOR * 1000 / millicpus);
}

bool lull_quota_is_tight(void)
{
    return LULL_GET(&monitor.tight_millicpus) != 0;
}
