#include "wait/quota.h"

#include "clock/clock.h"
#include "sys/cgroup.h"
#include "sys/cpu.h"
#include "sys/futex.h"

#include <errno.h>
#include <pthread.h>

/* The kernel's default period. With very many mounts, reading is held to 1/500 of the time. */
#define SAMPLE_NS (100 * LULL_MS)
enum {
    SAMPLE_COST_FACTOR = 500
};

/* Not spinning makes room by itself, so room counts only once it has lasted this long. */
#define STAYS_TIGHT_NS (2 * LULL_SECOND)

/*
 * A tight quota still grants 1/50 of itself. With no long spin at all, two parties that answer each
 * other at once would never find out, and sleeping costs them more CPU than spinning.
 */
enum {
    ALLOWANCE_FACTOR = 50
};

static struct {
    LULL_OWN_LINE _Atomic uint64_t next_sample; /* LULL_FOREVER while a thread takes one */
    _Atomic uint64_t tight_millicpus;           /* the quota while it is tight, or 0 */
    LULL_OWN_LINE _Atomic uint64_t next_grant;
    /* The rest belongs to the thread that takes a sample. */
    LULL_OWN_LINE struct lull_quota last;
    uint64_t last_time;
    uint64_t last_process_ns;
    uint64_t tight_until;
    struct lull_cgroup_scratch scratch;
} watch;

/* The thread that was taking a sample does not exist in the child of a fork. */
static void start_afresh(void)
{
    watch.last.millicpus = 0;
    atomic_store(&watch.next_sample, 0);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static void take_sample(uint64_t now)
{
    struct lull_quota quota = lull_cgroup_quota(&watch.scratch);
    uint64_t process_ns = quota.millicpus != 0 ? lull_read_clock(CLOCK_PROCESS_CPUTIME_ID) : 0;
    if (quota.millicpus != 0 && watch.last.millicpus != 0) {
        /* cgroup v1 keeps usage in another hierarchy; the process's own is a lower bound. */
        uint64_t used = lull_max(growth(watch.last.usage_ns, quota.usage_ns),
                                 growth(watch.last_process_ns, process_ns));
        uint64_t allowed = growth(watch.last_time, now) / 1000 * quota.millicpus;
        bool was_tight = now < watch.tight_until;
        if (quota.throttles > watch.last.throttles || used > (was_tight ? allowed / 2 : allowed)) {
            watch.tight_until = now + STAYS_TIGHT_NS;
        }
    }
    atomic_store_explicit(&watch.tight_millicpus, now < watch.tight_until ? quota.millicpus : 0,
                          memory_order_relaxed);
    watch.last = quota;
    watch.last_time = now;
    watch.last_process_ns = process_ns;
}

void lull_quota_refresh(uint64_t now)
{
    uint64_t due = atomic_load_explicit(&watch.next_sample, memory_order_relaxed);
    if (now < due || !atomic_compare_exchange_strong(&watch.next_sample, &due, LULL_FOREVER)) {
        return;
    }
    int saved_errno = errno;
    uint64_t before = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    /* Reading a file is a cancellation point, and the caller may be in the middle of a protocol. */
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    take_sample(now);
    pthread_setcancelstate(cancel_state, NULL);
    uint64_t cost = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    errno = saved_errno;
    uint64_t pause = lull_min(lull_max(SAMPLE_NS, cost * SAMPLE_COST_FACTOR), LULL_SECOND);
    /* Hands the sampler's fields to whoever next wins the exchange above. */
    atomic_store_explicit(&watch.next_sample, now + pause, memory_order_release);
}

bool lull_quota_grants(uint64_t now, uint64_t spin_ns)
{
    uint64_t millicpus = atomic_load_explicit(&watch.tight_millicpus, memory_order_relaxed);
    if (millicpus == 0) {
        return true;
    }
    uint64_t due = atomic_load_explicit(&watch.next_grant, memory_order_relaxed);
    return now >= due &&
           atomic_compare_exchange_strong(&watch.next_grant, &due,
                                          now + spin_ns * ALLOWANCE_FACTOR * 1000 / millicpus);
}

bool lull_quota_is_tight(void)
{
    return atomic_load_explicit(&watch.tight_millicpus, memory_order_relaxed) != 0;
}
