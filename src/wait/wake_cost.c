/* This is an estimate, so updates that race may overwrite each other. */
#include "wait/wake_cost.h"

#include "clock/clock.h"
#include "sys/cpu.h"
#include "sys/futex.h"
#include "sys/thread.h"
#include "trace/counters.h"

#include <sched.h>

/*
 * Until it is measured. Machines range from 3 to 40 us, and a busy hypervisor takes several times
 * that. A larger sample waited for a time slice to end.
 */
#define FIRST_COST_NS (25 * LULL_US)
#define MOST_COST_NS (400 * LULL_US)

/* No budget covers a longer sleep, whatever a wake-up costs. */
#define SHORT_SLEEP_NS LULL_MS

/* Long enough for the CPU to have gone idle. */
#define PROBE_SLEEP_NS (30 * LULL_US)

/* Short sleeps in a row before a probe, and how many more if the last one told nothing new. */
enum {
    SLEEPS_PER_PROBE = 4,
    SETTLED_SLEEPS = 60
};

static LULL_OWN_LINE _Atomic uint64_t cost_ns = FIRST_COST_NS;

static LULL_THREAD_LOCAL struct {
    unsigned untimed_sleeps;
    bool is_settled;
    uint64_t alarm; /* of the probe under way */
} probing;

uint64_t lull_wake_cost(void)
{
    return atomic_load_explicit(&cost_ns, memory_order_relaxed);
}

/* Returns whether it moved the estimate. */
static bool add_sample(uint64_t delay_ns)
{
    uint64_t old = lull_wake_cost();
    /* Every waiter reads this line, so a change too small to matter is not written. */
    if (delay_ns > MOST_COST_NS || (delay_ns <= old + old / 4 && delay_ns >= old - old / 4)) {
        return false;
    }
    atomic_store_explicit(&cost_ns, (7 * old + delay_ns) / 8, memory_order_relaxed);
    return true;
}

void lull_wake_record(struct lull_last_wake *note)
{
    atomic_store_explicit(&note->time, lull_now(), memory_order_relaxed);
    atomic_store_explicit(&note->cpu, sched_getcpu(), memory_order_relaxed);
    lull_count(LULL_COUNTER_WAKEUPS, 1);
}

void lull_wake_measure(const struct lull_last_wake *note, uint64_t start, uint64_t end)
{
    uint64_t time = atomic_load_explicit(&note->time, memory_order_relaxed);
    if (time < start || time > end) {
        return;
    }
    probing.untimed_sleeps = 0;
    /* Only a wake-up from another CPU is what a spin saves. */
    if (atomic_load_explicit(&note->cpu, memory_order_relaxed) != sched_getcpu()) {
        add_sample(end - time);
    }
}

uint64_t lull_wake_calibrate_begin(uint64_t start, uint64_t until)
{
    unsigned due = SLEEPS_PER_PROBE + (probing.is_settled ? SETTLED_SLEEPS : 0);
    if (probing.untimed_sleeps < due || until <= start + PROBE_SLEEP_NS) {
        return until;
    }
    probing.untimed_sleeps = 0;
    probing.alarm = start + PROBE_SLEEP_NS;
    return probing.alarm;
}

void lull_wake_calibrate_end(uint64_t start, uint64_t until, uint64_t end)
{
    if (until == probing.alarm) {
        /* The descriptor may be a network's, whose answers a smaller budget would miss. */
        uint64_t least = lull_min(lull_wake_cost(), FIRST_COST_NS);
        probing.is_settled = !add_sample(lull_max(end - lull_min(end, until), least));
    } else if (end < until && end - start < SHORT_SLEEP_NS) {
        probing.untimed_sleeps++;
    } else {
        probing.untimed_sleeps = 0;
    }
}
