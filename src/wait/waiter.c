/* Budgets are kept on lull_now()'s scale, so a counter that jumps cannot hang a wait. */
#include "wait/waiter.h"

#include "clock/clock.h"
#include "sys/scheduler.h"
#include "trace/counters.h"
#include "wait/machine.h"
#include "wait/notes.h"
#include "wait/quota.h"
#include "wait/wake_cost.h"

#include <sched.h>

/* A spin reads the clock once a slice, and a slice is as many looks as take about this long. */
#define SLICE_NS LULL_US
enum {
    EAGER_STREAK = 4,
    EAGER_LOOKS = 12,
    FIRST_LOOKS = 16,
    MOST_LOOKS = 256
};

/* A thread yields once in so many waits, however short they are. */
enum {
    WAITS_PER_YIELD = 512,
    CROWDED_WAITS_PER_YIELD = 4
};

/* A yield that lets another thread run takes two context switches, and one that does not, none. */
#define SWITCHED_NS (1200 * LULL_US / 1000)

/* What a yield costs the thread itself, however long the others then run. */
#define YIELD_COST_NS LULL_US

/* The default timer slack, 50 us, is over a twentieth of any sleep shorter than this. */
#define PUNCTUAL_BELOW_NS LULL_MS

/* What a network adds to the cost of a wake-up. */
#define ROUND_TRIP_NS (60 * LULL_US)

/* A mebibyte takes about this long at 20 Gbit/s. */
#define DISTANT_NS (500 * LULL_US)

/* About what a cache line takes to cross between distant CPUs and back. */
#define GATHER_NS 250

LULL_THREAD_LOCAL struct lull_habits lull_habits;

void lull_wait_hint(int cpu)
{
    lull_habits.hint = cpu >= 0 ? (unsigned)cpu + 1 : 0;
}

static bool is_overdue(void)
{
    return lull_habits.unyielded >=
           (lull_habits.crowded ? CROWDED_WAITS_PER_YIELD : WAITS_PER_YIELD);
}

static void begin(struct lull_waiter *waiter, uint64_t now)
{
    waiter->action = LULL_PARK;
    waiter->looks = FIRST_LOOKS;
    waiter->quota_asked = false;
    waiter->start = now;
    waiter->seen = (struct lull_observations){
        .mode = lull_machine_mode(),
        .wake_cost_ns = lull_wake_cost() + (waiter->is_distant ? ROUND_TRIP_NS : 0),
        .generous_ns = lull_max(lull_habits.generous_ns, waiter->is_distant ? DISTANT_NS : 0),
        .brief_pays = lull_record_pays(&lull_habits.brief),
        .patience_pays = lull_record_pays(&lull_habits.patience),
    };
    if (is_overdue()) {
        waiter->seen.overdue = !waiter->is_urgent && !lull_habits.finds_strangers;
        lull_habits.unyielded = 0;
    }
}

static void end_slice(struct lull_waiter *waiter, uint64_t now)
{
    uint64_t elapsed = now - waiter->now;
    if (!lull_habits.finds_strangers) {
        lull_machine_note_spin(sched_getcpu(), waiter->now, now);
    }
    lull_count(LULL_COUNTER_SPIN_NS, elapsed);
    if (LULL_HOOK(waiter->traced)) {
        lull_note_slice(elapsed);
    }
    waiter->seen.spent_ns += elapsed;
    waiter->seen.unyielded_ns += elapsed;
    uint64_t fitting = waiter->looks * SLICE_NS / lull_max(elapsed, 1);
    waiter->looks = (unsigned)lull_min(lull_max(fitting, 1), MOST_LOOKS);
}

static void observe(struct lull_waiter *waiter, int cpu)
{
    struct lull_observations *seen = &waiter->seen;
    seen->peer = lull_peer_on(waiter->hint, cpu);
    if (seen->peer == LULL_PEER_UNKNOWN && waiter->locate != NULL) {
        seen->peer = waiter->locate(waiter->locate_arg, cpu);
    }
    seen->stranger = lull_machine_has_stranger(cpu, waiter->now);
    /* No yield will say when the crowd has gone. */
    lull_habits.crowded &= !seen->stranger;
    seen->crowded = lull_habits.crowded;
    if (!waiter->quota_asked && seen->spent_ns >= LULL_BRIEF_NS && seen->mode == LULL_WAIT_AUTO) {
        waiter->quota_asked = true;
        if (!waiter->is_urgent) {
            lull_quota_refresh(waiter->now);
        }
        seen->quota_tight = !lull_quota_grants(waiter->now, lull_policy_budget_now(seen));
        waiter->now = lull_now();
    }
}

/* Moves to the stage that the action belongs to, and records what the last one has missed. */
static void advance(struct lull_waiter *waiter, enum lull_action action)
{
    enum lull_stage next = LULL_STAGE_PATIENT;
    if (action == LULL_PARK) {
        next = LULL_STAGE_PARKED;
    } else if (action == LULL_SPIN && waiter->stage <= LULL_STAGE_BRIEF &&
               waiter->seen.spent_ns < LULL_BRIEF_NS) {
        next = LULL_STAGE_BRIEF;
    }
    if (waiter->stage == LULL_STAGE_BRIEF && next != LULL_STAGE_BRIEF && waiter->seen.brief_pays) {
        lull_record_miss(&lull_habits.brief);
    }
    if (next == LULL_STAGE_PARKED && waiter->stage != LULL_STAGE_FRESH &&
        waiter->stage != LULL_STAGE_PARKED) {
        lull_record_miss(&lull_habits.patience);
    }
    if (next != LULL_STAGE_BRIEF) {
        lull_habits.brief_streak = 0;
    }
    waiter->stage = next;
}

/* Time cannot prove a switch, since on some machines a yield is slow in any case. */
static bool has_been_preempted(void)
{
    uint64_t before = lull_habits.preemptions;
    lull_habits.preemptions = lull_scheduler_preemptions();
    return lull_habits.preemptions != before;
}

static void yield(struct lull_waiter *waiter, int cpu)
{
    uint64_t start = waiter->now;
    sched_yield();
    waiter->now = lull_now();
    uint64_t elapsed = waiter->now - start;
    lull_count(LULL_COUNTER_YIELDS, 1);
    lull_count(LULL_COUNTER_YIELD_NS, elapsed);
    if (LULL_HOOK(waiter->noted)) {
        lull_note_return(waiter, elapsed);
    }
    if (!lull_habits.finds_strangers) {
        lull_machine_note_yield(cpu, start, waiter->now);
    }
    lull_habits.crowded = elapsed >= SWITCHED_NS;
    if (waiter->seen.overdue && lull_habits.crowded) {
        lull_habits.crowded = has_been_preempted();
        if (lull_habits.crowded) {
            lull_record_give_up(&lull_habits.brief);
            waiter->seen.brief_pays = false;
        }
    }
    waiter->seen.spent_ns += lull_min(elapsed, YIELD_COST_NS);
    waiter->seen.unyielded_ns = 0;
    waiter->seen.overdue = false;
    lull_habits.unyielded = 0;
}

static LULL_OUT_OF_LINE enum lull_step observe_and_act(struct lull_waiter *waiter)
{
    if (waiter->expired) {
        if (LULL_HOOK(waiter->noted)) {
            lull_waiter_note_end(waiter, true);
        }
        if (waiter->stage != LULL_STAGE_FRESH) {
            advance(waiter, LULL_PARK);
        }
        return LULL_STEP_TIMEOUT;
    }
    uint64_t now = lull_now();
    if (waiter->stage == LULL_STAGE_FRESH) {
        begin(waiter, now);
    } else if (waiter->action == LULL_SPIN) {
        end_slice(waiter, now);
    }
    waiter->now = now;
    if (now >= waiter->deadline) {
        waiter->expired = true;
        return LULL_STEP_LOOK;
    }

    int cpu = sched_getcpu();
    observe(waiter, cpu);
    enum lull_action action =
        waiter->stage == LULL_STAGE_PARKED ? LULL_PARK : lull_policy_decide(&waiter->seen);
    advance(waiter, action);
    if (action == LULL_SPIN && waiter->action != LULL_SPIN) {
        lull_count(LULL_COUNTER_SPINS, 1);
    }
    waiter->action = action;
    if (LULL_HOOK(waiter->traced)) {
        lull_note_action(waiter);
    }
    if (action == LULL_SPIN) {
        waiter->looks_left = waiter->looks - 1;
    } else if (action == LULL_YIELD) {
        yield(waiter, cpu);
    }
    return action == LULL_PARK ? LULL_STEP_PARK : LULL_STEP_LOOK;
}

enum lull_step lull_waiter_decide(struct lull_waiter *waiter)
{
    if (lull_tracing() && waiter->stage == LULL_STAGE_FRESH && !waiter->expired) {
        lull_note_start(waiter);
    }
    lull_habits.unyielded += waiter->stage == LULL_STAGE_FRESH;
    /* Observing takes longer than an answer from a nearby CPU, so a quick exchange goes without. */
    if (waiter->stage == LULL_STAGE_FRESH && lull_habits.brief_streak >= EAGER_STREAK &&
        !is_overdue() && !waiter->expired && waiter->hint < 0 &&
        lull_machine_mode() == LULL_WAIT_AUTO) {
        lull_count(LULL_COUNTER_SPINS, 1);
        waiter->stage = LULL_STAGE_EAGER;
        waiter->looks_left = EAGER_LOOKS;
        return LULL_STEP_LOOK;
    }
    if (waiter->stage == LULL_STAGE_EAGER) {
        if (LULL_HOOK(waiter->noted)) {
            lull_note_eager_end(waiter);
        }
        waiter->stage = LULL_STAGE_FRESH;
    }
    return observe_and_act(waiter);
}

void lull_waiter_retire(struct lull_waiter *waiter)
{
    waiter->now = lull_now();
    if (waiter->stage <= LULL_STAGE_EAGER) {
        begin(waiter, waiter->now);
    }
    waiter->looks_left = 0;
    waiter->action = LULL_PARK;
    waiter->stage = LULL_STAGE_PARKED;
}

void lull_waiter_let_gather(void)
{
    uint64_t end = lull_now() + GATHER_NS;
    while (lull_now() < end) {
        lull_cpu_relax();
    }
}

uint64_t lull_waiter_nap_end(const struct lull_waiter *waiter)
{
    return lull_min(waiter->deadline, waiter->now + lull_policy_nap(waiter->now - waiter->start));
}

uint64_t lull_waiter_watch_end(const struct lull_waiter *waiter, uint64_t until)
{
    const struct lull_observations *seen = &waiter->seen;
    bool could_spin = seen->mode == LULL_WAIT_AUTO && seen->peer != LULL_PEER_HERE &&
                      !seen->crowded && !seen->quota_tight;
    return could_spin ? lull_wake_probe_begin(waiter->now, until) : until;
}

void lull_waiter_sleep(struct lull_waiter *waiter, _Atomic uint32_t *word, uint32_t expected,
                       bool shared, uint64_t until)
{
    lull_count(LULL_COUNTER_SLEEPS, 1);
    lull_futex_wait(word, expected, shared, until, until < waiter->now + PUNCTUAL_BELOW_NS);
    lull_waiter_woke(waiter);
}

void lull_waiter_woke(struct lull_waiter *waiter)
{
    uint64_t now = lull_now();
    lull_count(LULL_COUNTER_SLEEP_NS, now - waiter->now);
    if (LULL_HOOK(waiter->noted)) {
        lull_note_return(waiter, now - waiter->now);
    }
    waiter->now = now;
}

void lull_waiter_review_park(const struct lull_waiter *waiter)
{
    /*
     * A wait that was short even with a sleep in it shows that the long waits are over. Beside a
     * stranger it shows nothing, since the sleep may be what let the peer run.
     */
    if (!waiter->seen.stranger && !waiter->seen.patience_pays &&
        waiter->now - waiter->start < 2 * lull_policy_budget_now(&waiter->seen)) {
        lull_habits.patience.skips = 0;
    }
}
