/*
 * Keeps a moving average of the cost of a wake-up. It is an estimate, so racing updates may be
 * lost.
 */
#include "wait/wake_cost.h"

#include "clock/clock.h"
#include "sys/cpu.h"
#include "sys/thread.h"
#include "trace/counters.h"

#include <sched.h>

/*
 * The cost is 3 to 40 us depending on the machine, and several times that under a busy hypervisor.
 * A sample above the maximum included waiting for a time slice to end, and is discarded.
 */
#define INITIAL_COST_NS (25 * LULL_US)
#define MAX_COST_NS (400 * LULL_US)

/* No spin budget could have avoided a longer sleep, whatever a wake-up costs. */
#define SHORT_SLEEP_NS LULL_MS

/* A calibration sleeps for this long, which is enough for the CPU to go idle. */
#define CALIBRATION_SLEEP_NS (30 * LULL_US)

/*
 * A thread calibrates after SLEEPS_PER_CALIBRATION consecutive short sleeps. It waits for
 * SETTLED_SLEEPS more if its last calibration did not change the estimate.
 */
enum {
    SLEEPS_PER_CALIBRATION = 4,
    SETTLED_SLEEPS = 60
};

static LULL_OWN_LINE _Atomic uint64_t cost_ns = INITIAL_COST_NS;

static LULL_THREAD_LOCAL struct {
    unsigned untimed_sleeps;
    bool is_settled;
    uint64_t alarm; /* the timeout of the calibration in progress */
} calibration;

uint64_t lull_wake_cost(void)
{
    return LULL_GET(&cost_ns);
}

/* Returns whether the sample changed the estimate. */
static bool add_sample(uint64_t delay_ns)
{
    uint64_t old = lull_wake_cost();
    /*
     * Every waiter reads this cache line, so a change that is too small to matter is not written.
     */
    if (delay_ns > MAX_COST_NS || (delay_ns <= old + old / 4 && delay_ns >= old - old / 4)) {
        return false;
    }
    LULL_SET(&cost_ns, (7 * old + delay_ns) / 8);
    return true;
}

void lull_wake_record(struct lull_last_wake *last_wake)
{
    LULL_SET(&last_wake->time, lull_now());
    LULL_SET(&last_wake->cpu, sched_getcpu());
    lull_count(LULL_COUNTER_WAKEUPS, 1);
}

uint64_t lull_wake_measure(const struct lull_last_wake *last_wake, uint64_t start, uint64_t end)
{
    uint64_t time = LULL_GET(&last_wake->time);
    if (time < start || time > end) {
        return 0;
    }
    calibration.untimed_sleeps = 0;
    /* Spinning can only save a wake-up that comes from another CPU. */
    if (LULL_GET(&last_wake->cpu) != sched_getcpu()) {
        add_sample(end - time);
    }
    return end - time;
}

uint64_t lull_wake_calibrate_begin(uint64_t start, uint64_t until)
{
    unsigned due = SLEEPS_PER_CALIBRATION + (calibration.is_settled ? SETTLED_SLEEPS : 0);
    if (calibration.untimed_sleeps < due || until <= start + CALIBRATION_SLEEP_NS) {
        return until;
    }
    calibration.untimed_sleeps = 0;
    calibration.alarm = start + CALIBRATION_SLEEP_NS;
    return calibration.alarm;
}

void lull_wake_calibrate_end(uint64_t start, uint64_t until, uint64_t end)
{
    if (until == calibration.alarm) {
        /* The descriptor may belong to a network, whose replies a smaller budget would miss. */
        uint64_t floor_ns = lull_min(lull_wake_cost(), INITIAL_COST_NS);
        calibration.is_settled = !add_sample(lull_max(lull_sub_time(end, until), floor_ns));
    } else if (end < until && end - start < SHORT_SLEEP_NS) {
        calibration.untimed_sleeps++;
    } else {
        calibration.untimed_sleeps = 0;
    }
}
