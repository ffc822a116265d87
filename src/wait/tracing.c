/*
 * Records waits in the trace, and estimates the CPU time that they use.
 *
 * Reading a thread's CPU clock takes longer than a short wait, so the estimate has three parts. A
 * burst of spinning counts with its elapsed time. A yield or a sleep counts with the CPU time of
 * the last one that was measured, and one is measured every millisecond. The spin that ends a wait
 * is not followed by a clock reading, so one wait in SAMPLE_PERIOD is timed, and stands for the
 * others.
 */
#include "wait/tracing.h"

#include "clock/clock.h"
#include "sys/thread.h"
#include "trace/counters.h"
#include "trace/events.h"
#include "trace/usage.h"
#include "wait/quota.h"

#define LONG_WAIT_NS LULL_MS
#define MEASURE_INTERVAL_NS LULL_MS

/*
 * A longer burst must have been preempted, so it counts as a usual one. The last spin of a wait is
 * capped too, because a long one has run a callback.
 */
#define MAX_BURST_NS (100 * LULL_US)
#define USUAL_BURST_NS LULL_US
#define MAX_OPAQUE_SPIN_NS (8 * LULL_US)

/* A thread accumulates this much CPU time before it reports any, to save atomic additions. */
#define MIN_REPORT_NS (20 * LULL_US)

/*
 * A thread's regime is the action in which its waits end. It changes after REGIME_STREAK
 * consecutive waits have ended in another way, and at most once in MIN_REGIME_NS.
 */
#define MIN_REGIME_NS (10 * LULL_MS)
enum {
    REGIME_STREAK = 4,
    /* This is a prime, so that the samples do not line up with a loop of waits. */
    SAMPLE_PERIOD = 61
};

enum reason {
    NO_REASON,
    SHORT_WAITS,
    LONG_WAITS,
    SHARED_CPU,
    BUSY_NEIGHBOUR,
    TIGHT_QUOTA,
    SETTING
};

struct regime {
    uint8_t action;
    uint8_t reason;
};

static LULL_THREAD_LOCAL struct {
    uint64_t measured_at;
    uint64_t changed_at;
    uint32_t unreported_ns;
    uint32_t yield_ns;
    uint32_t sleep_ns;
    struct regime regime;
    struct regime candidate;
    uint8_t streak;
    uint8_t unsampled;
    /* The last wait never reached lull_wait_trace_end(), so it was a short spin. */
    bool ended_untraced;
} tracing;

static void charge(uint64_t cpu_ns)
{
    cpu_ns += tracing.unreported_ns;
    tracing.unreported_ns = cpu_ns < MIN_REPORT_NS ? (uint32_t)cpu_ns : 0;
    if (cpu_ns >= MIN_REPORT_NS) {
        lull_usage_add_waiting(cpu_ns);
    }
}

static bool is_same(struct regime one, struct regime other)
{
    return one.action == other.action && one.reason == other.reason;
}

static LULL_OUT_OF_LINE void change_regime(void)
{
    static const char *const actions[] = {
        [LULL_SPIN] = "spin", [LULL_YIELD] = "yield", [LULL_SLEEP] = "sleep"};
    static const char *const reasons[] = {
        [SHORT_WAITS] = "short waits",       [LONG_WAITS] = "long waits",
        [SHARED_CPU] = "shared CPU",         [TIGHT_QUOTA] = "tight quota",
        [BUSY_NEIGHBOUR] = "busy neighbour", [SETTING] = "LULL_WAIT"};
    struct regime regime = tracing.candidate;
    uint64_t now = lull_now();
    tracing.streak = 0;
    if (now >= tracing.changed_at + MIN_REGIME_NS) {
        tracing.regime = regime;
        tracing.changed_at = now;
        lull_trace_regime(now, actions[regime.action], reasons[regime.reason]);
    }
}

static void update_regime(struct regime outcome)
{
    if (is_same(outcome, tracing.regime)) {
        tracing.streak = 0;
        return;
    }
    tracing.streak = is_same(outcome, tracing.candidate) ? (uint8_t)(tracing.streak + 1) : 1;
    tracing.candidate = outcome;
    if (tracing.streak >= REGIME_STREAK) {
        change_regime();
    }
}

static struct regime classify(const struct lull_wait *wait)
{
    const struct lull_observations *observed = &wait->observed;
    bool is_long = wait->now - wait->start >= LONG_WAIT_NS;
    enum reason reason = LONG_WAITS;
    if (wait->stage <= LULL_STAGE_FIRST_SPIN || (wait->action == LULL_SPIN && !is_long)) {
        return (struct regime){LULL_SPIN, SHORT_WAITS};
    }
    if (observed->mode != LULL_WAIT_AUTO) {
        reason = SETTING;
    } else if (wait->action == LULL_SLEEP && lull_quota_is_tight()) {
        reason = TIGHT_QUOTA;
    } else if (wait->action == LULL_YIELD) {
        reason = SHARED_CPU;
    } else if (observed->foreign_load && observed->peer != LULL_PEER_ELSEWHERE) {
        reason = BUSY_NEIGHBOUR;
    }
    return (struct regime){(uint8_t)wait->action, (uint8_t)reason};
}

void lull_wait_trace_start(struct lull_wait *wait)
{
    if (tracing.ended_untraced) {
        update_regime((struct regime){LULL_SPIN, SHORT_WAITS});
    }
    tracing.ended_untraced = true;
    wait->traced = true;
    wait->sampled = ++tracing.unsampled >= SAMPLE_PERIOD;
    wait->traces_end = wait->sampled;
    wait->sleep_ns = 0;
    wait->cpu_before_call = 0;
    if (wait->sampled) {
        tracing.unsampled = 0;
        wait->now = lull_now();
        wait->start = wait->now;
    }
}

void lull_wait_trace_burst(uint64_t elapsed_ns)
{
    charge(elapsed_ns < MAX_BURST_NS ? elapsed_ns : USUAL_BURST_NS);
}

void lull_wait_trace_untimed_spin(const struct lull_wait *wait)
{
    if (wait->sampled) {
        uint64_t most_ns = wait->options.is_opaque ? MAX_OPAQUE_SPIN_NS : USUAL_BURST_NS;
        uint64_t spun_ns = SAMPLE_PERIOD * lull_min(lull_now() - wait->now, most_ns);
        lull_count(LULL_COUNTER_SPIN_NS, spun_ns);
        charge(spun_ns);
    }
}

void lull_wait_trace_action(struct lull_wait *wait)
{
    wait->traces_end |= wait->stage > LULL_STAGE_FIRST_SPIN;
    wait->cpu_before_call = 0;
    if (wait->action != LULL_SPIN && wait->now >= tracing.measured_at + MEASURE_INTERVAL_NS) {
        tracing.measured_at = wait->now;
        wait->cpu_before_call = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    }
}

void lull_wait_trace_return(struct lull_wait *wait, uint64_t elapsed_ns)
{
    bool yielded = wait->action == LULL_YIELD;
    uint32_t *cost_ns = yielded ? &tracing.yield_ns : &tracing.sleep_ns;
    if (wait->cpu_before_call != 0) {
        uint64_t used = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - wait->cpu_before_call;
        *cost_ns = (uint32_t)lull_min(used, MAX_BURST_NS);
        wait->cpu_before_call = 0;
    }
    charge(lull_min(*cost_ns, elapsed_ns));
    wait->sleep_ns += yielded ? 0 : elapsed_ns;
}

void lull_wait_trace_end(struct lull_wait *wait, bool timed_out)
{
    wait->traces_end = false;
    tracing.ended_untraced = false;
    if (wait->stage == LULL_STAGE_FRESH) {
        return;
    }
    if (wait->stage == LULL_STAGE_OPTIMISTIC || wait->action == LULL_SPIN) {
        lull_wait_trace_untimed_spin(wait);
    }
    if (wait->stage == LULL_STAGE_SLEEPING && !timed_out) {
        lull_count(LULL_COUNTER_LATE_NS, wait->late_ns);
    }
    update_regime(classify(wait));
    if (wait->now - wait->start >= LONG_WAIT_NS) {
        lull_trace_wait(wait->options.name, wait->start, wait->now, wait->sleep_ns, timed_out);
    }
}
