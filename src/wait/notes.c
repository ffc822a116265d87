/*
 * Reading a thread's CPU clock takes longer than a short wait, so the CPU time of waits is an
 * estimate from three parts. A slice of spinning counts as long as it lasted. A yield or a sleep
 * counts as the last one that was measured, and one is measured each millisecond. The spin that
 * ends a wait has no clock reading after it, so one wait in SAMPLE is timed on behalf of the
 * others.
 */
#include "wait/notes.h"

#include "clock/clock.h"
#include "trace/trace.h"
#include "trace/usage.h"
#include "wait/quota.h"

#define LONG_WAIT_NS LULL_MS
#define MEASURE_INTERVAL_NS LULL_MS

/* A longer slice has lost the CPU, and a longer end of a wait has run a callback. */
#define MOST_SLICE_NS (100 * LULL_US)
#define USUAL_SLICE_NS LULL_US

/* Less than this stays with the thread, which saves an atomic add. */
#define LEAST_REPORT_NS (20 * LULL_US)

/* A thread's regime changes once so many waits in a row have ended another way, and not often. */
#define LEAST_REGIME_NS (10 * LULL_MS)
enum {
    REGIME_STREAK = 4,
    /* A prime, so that it keeps no step with a loop of waits. */
    SAMPLE = 61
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
    bool unnoted; /* the last wait has not come to lull_waiter_note_end(), so it was a short spin */
} notes;

static void charge(uint64_t cpu_ns)
{
    cpu_ns += notes.unreported_ns;
    notes.unreported_ns = cpu_ns < LEAST_REPORT_NS ? (uint32_t)cpu_ns : 0;
    if (cpu_ns >= LEAST_REPORT_NS) {
        lull_usage_note_waiting(cpu_ns);
    }
}

static bool is_same(struct regime one, struct regime other)
{
    return one.action == other.action && one.reason == other.reason;
}

static LULL_OUT_OF_LINE void change_regime(void)
{
    static const char *const actions[] = {
        [LULL_SPIN] = "spin", [LULL_YIELD] = "yield", [LULL_PARK] = "sleep"};
    static const char *const reasons[] = {
        [SHORT_WAITS] = "short waits",       [LONG_WAITS] = "long waits",
        [SHARED_CPU] = "shared CPU",         [TIGHT_QUOTA] = "tight quota",
        [BUSY_NEIGHBOUR] = "busy neighbour", [SETTING] = "LULL_WAIT"};
    struct regime regime = notes.candidate;
    uint64_t now = lull_now();
    notes.streak = 0;
    if (now >= notes.changed_at + LEAST_REGIME_NS) {
        notes.regime = regime;
        notes.changed_at = now;
        lull_trace_regime(now, actions[regime.action], reasons[regime.reason]);
    }
}

static void count_ending(struct regime ending)
{
    if (is_same(ending, notes.regime)) {
        notes.streak = 0;
        return;
    }
    notes.streak = is_same(ending, notes.candidate) ? (uint8_t)(notes.streak + 1) : 1;
    notes.candidate = ending;
    if (notes.streak >= REGIME_STREAK) {
        change_regime();
    }
}

static struct regime classify(const struct lull_waiter *waiter)
{
    const struct lull_observations *seen = &waiter->seen;
    bool is_long = waiter->now - waiter->start >= LONG_WAIT_NS;
    enum reason reason = LONG_WAITS;
    if (waiter->stage <= LULL_STAGE_BRIEF || (waiter->action == LULL_SPIN && !is_long)) {
        return (struct regime){LULL_SPIN, SHORT_WAITS};
    }
    if (seen->mode != LULL_WAIT_AUTO) {
        reason = SETTING;
    } else if (waiter->action == LULL_PARK && lull_quota_is_tight()) {
        reason = TIGHT_QUOTA;
    } else if (waiter->action == LULL_YIELD) {
        reason = SHARED_CPU;
    } else if (seen->stranger && seen->peer != LULL_PEER_ELSEWHERE) {
        reason = BUSY_NEIGHBOUR;
    }
    return (struct regime){(uint8_t)waiter->action, (uint8_t)reason};
}

void lull_note_start(struct lull_waiter *waiter)
{
    if (notes.unnoted) {
        count_ending((struct regime){LULL_SPIN, SHORT_WAITS});
    }
    notes.unnoted = true;
    waiter->traced = true;
    waiter->sampled = ++notes.unsampled >= SAMPLE;
    waiter->noted = waiter->sampled;
    waiter->sleep_ns = 0;
    waiter->cpu_at_leaving = 0;
    if (waiter->sampled) {
        notes.unsampled = 0;
        waiter->now = lull_now();
        waiter->start = waiter->now;
    }
}

void lull_note_slice(uint64_t elapsed_ns)
{
    charge(elapsed_ns < MOST_SLICE_NS ? elapsed_ns : USUAL_SLICE_NS);
}

/* Of the spin since the last clock reading. */
static void charge_sample(const struct lull_waiter *waiter)
{
    if (waiter->sampled) {
        charge(SAMPLE * lull_min(lull_now() - waiter->now, USUAL_SLICE_NS));
    }
}

void lull_note_eager_end(const struct lull_waiter *waiter)
{
    charge_sample(waiter);
}

void lull_note_action(struct lull_waiter *waiter)
{
    waiter->noted |= waiter->stage > LULL_STAGE_BRIEF;
    waiter->cpu_at_leaving = 0;
    if (waiter->action != LULL_SPIN && waiter->now >= notes.measured_at + MEASURE_INTERVAL_NS) {
        notes.measured_at = waiter->now;
        waiter->cpu_at_leaving = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    }
}

void lull_note_return(struct lull_waiter *waiter, uint64_t elapsed_ns)
{
    bool yielded = waiter->action == LULL_YIELD;
    uint32_t *cost_ns = yielded ? &notes.yield_ns : &notes.sleep_ns;
    if (waiter->cpu_at_leaving != 0) {
        uint64_t used = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - waiter->cpu_at_leaving;
        *cost_ns = (uint32_t)lull_min(used, MOST_SLICE_NS);
        waiter->cpu_at_leaving = 0;
    }
    charge(lull_min(*cost_ns, elapsed_ns));
    waiter->sleep_ns += yielded ? 0 : elapsed_ns;
}

void lull_waiter_note_end(struct lull_waiter *waiter, bool timed_out)
{
    waiter->noted = false;
    notes.unnoted = false;
    if (waiter->stage == LULL_STAGE_FRESH) {
        return;
    }
    if (waiter->stage == LULL_STAGE_EAGER || waiter->action == LULL_SPIN) {
        charge_sample(waiter);
    }
    count_ending(classify(waiter));
    if (waiter->now - waiter->start >= LONG_WAIT_NS) {
        lull_trace_wait(waiter->start, waiter->now, waiter->sleep_ns, timed_out);
    }
}
