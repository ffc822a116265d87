/* Budgets are kept on lull_now()'s scale, so a counter that jumps cannot hang a wait. */
#include "wait/wait.h"

#include "clock/clock.h"
#include "trace/counters.h"
#include "wait/mode.h"
#include "wait/quota.h"
#include "wait/tracing.h"
#include "wait/wake_cost.h"

#include <sched.h>

/* A spin reads the clock once a slice, and a slice is as many polls as take about this long. */
#define SLICE_NS LULL_US
enum {
    FIRST_POLLS = 16,
    MOST_POLLS = 256
};

/* Observing takes longer than an answer from a nearby CPU, so a quick exchange goes without. */
enum {
    EAGER_AFTER_QUICK_WAITS = 4,
    EAGER_POLLS = 12,
    /* A round trip through another library takes some tens of its polls. */
    EAGER_OPAQUE_POLLS = 96,
    /* On a shared CPU, one wait in so many finds out whether the thread has had its turn. */
    EAGER_WAITS_A_TURN = 16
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

/* About what a cache line takes to cross between distant CPUs and back. */
#define BATCH_NS 250

LULL_THREAD_LOCAL struct lull_wait_thread lull_wait_thread;

void lull_wait_hint(int cpu)
{
    lull_wait_thread.hint = cpu >= 0 ? (unsigned)cpu + 1 : 0;
}

static struct lull_history *history_of(const struct lull_wait *wait)
{
    return &lull_histories[wait->history];
}

static bool has_baseline(const struct lull_wait *wait)
{
    return wait->options.baseline != LULL_BASELINE_NONE;
}

static bool is_overdue(void)
{
    return lull_wait_thread.unyielded >=
           (lull_wait_thread.crowded ? CROWDED_WAITS_PER_YIELD : WAITS_PER_YIELD);
}

static void start_observing(struct lull_wait *wait, uint64_t now)
{
    wait->action = LULL_SLEEP;
    wait->polls = FIRST_POLLS;
    wait->quota_asked = false;
    wait->start = now;
    wait->late_ns = 0;
    wait->sleep = (struct lull_sleep_state){0};
    wait->seen = (struct lull_observations){
        .mode = lull_wait_get_mode(),
        .baseline = wait->options.baseline,
        .wake_cost_ns = lull_wake_cost(),
        .distant = wait->options.is_remote,
        .first_spin_pays = lull_backoff_allows(&history_of(wait)->first_spin),
        .patience_pays = lull_backoff_allows(&history_of(wait)->patience),
    };
    if (is_overdue()) {
        wait->seen.overdue = !wait->options.is_urgent && !has_baseline(wait);
        lull_wait_thread.unyielded = 0;
    }
    lull_participant_block(&lull_wait_thread.participant);
    /* Assuming foreign load would stop the very yields that the baseline makes. */
    lull_wait_thread.participant.needs_proof = wait->options.baseline == LULL_BASELINE_YIELD;
}

static void end_slice(struct lull_wait *wait, uint64_t now)
{
    uint64_t elapsed = now - wait->now;
    lull_count(LULL_COUNTER_SPIN_NS, elapsed);
    if (LULL_UNLIKELY(wait->traced)) {
        lull_wait_trace_slice(elapsed);
    }
    wait->seen.spent_ns += elapsed;
    wait->seen.unyielded_ns += elapsed;
    uint64_t fitting = wait->polls * SLICE_NS / lull_max(elapsed, 1);
    wait->polls = (unsigned)lull_min(lull_max(fitting, 1), MOST_POLLS);
}

static void observe_cpu(struct lull_wait *wait, int cpu)
{
    struct lull_observations *seen = &wait->seen;
    struct lull_wait_thread *thread = &lull_wait_thread;
    struct lull_occupancy_row *row = lull_occupancy_row(cpu);
    lull_participant_stamp(&thread->participant, row, wait->now);
    seen->cpu_shared = lull_participant_shares_cpu(&thread->participant, wait->now);
    seen->cpu_computing = lull_occupancy_is_computing(row, wait->now);
    seen->foreign_load = lull_foreign_load_is_present(&row->foreign_load, wait->now);
    thread->saw_foreign_load = seen->foreign_load;
    /* No yield will say when the crowd has gone. */
    thread->crowded &= !seen->foreign_load;
    seen->crowded = thread->crowded;
}

static void observe(struct lull_wait *wait, int cpu)
{
    struct lull_observations *seen = &wait->seen;
    observe_cpu(wait, cpu);
    seen->turn_ns = wait->now - lull_wait_thread.yielded_at;
    seen->waited_ns = wait->now - wait->start;
    seen->peer = lull_peer_on(wait->hint, cpu);
    if (seen->peer == LULL_PEER_UNKNOWN && wait->options.locate != NULL) {
        seen->peer = wait->options.locate(wait->options.locate_arg, cpu);
    }
    if (!wait->quota_asked && seen->spent_ns >= LULL_BRIEF_NS && seen->mode == LULL_WAIT_AUTO) {
        wait->quota_asked = true;
        if (!wait->options.is_urgent) {
            lull_quota_refresh(wait->now);
        }
        seen->quota_tight = lull_quota_is_tight();
        seen->quota_spent = !lull_quota_grants(wait->now, lull_policy_budget(seen));
        lull_wait_read_clock(wait);
    }
}

/* Moves to the stage that the action belongs to, and records what the last one has missed. */
static void advance(struct lull_wait *wait, enum lull_action action)
{
    struct lull_history *history = history_of(wait);
    enum lull_stage next = LULL_STAGE_PATIENT;
    if (action == LULL_SLEEP) {
        next = LULL_STAGE_SLEEPING;
    } else if (action == LULL_SPIN && wait->stage <= LULL_STAGE_FIRST_SPIN &&
               wait->seen.spent_ns < lull_policy_first_spin(&wait->seen)) {
        next = LULL_STAGE_FIRST_SPIN;
    }
    if (wait->stage == LULL_STAGE_FIRST_SPIN && next != LULL_STAGE_FIRST_SPIN &&
        wait->seen.first_spin_pays) {
        lull_backoff_miss(&history->first_spin);
    }
    if (next == LULL_STAGE_SLEEPING && wait->stage != LULL_STAGE_FRESH &&
        wait->stage != LULL_STAGE_SLEEPING && !has_baseline(wait)) {
        lull_backoff_miss(&history->patience);
    }
    if (next != LULL_STAGE_FIRST_SPIN) {
        history->quick_waits = 0;
    }
    wait->stage = next;
}

static void yield(struct lull_wait *wait, int cpu)
{
    struct lull_wait_thread *thread = &lull_wait_thread;
    uint64_t start = wait->now;
    sched_yield();
    uint64_t elapsed = lull_wait_read_clock(wait) - start;
    lull_count(LULL_COUNTER_YIELDS, 1);
    lull_count(LULL_COUNTER_YIELD_NS, elapsed);
    if (LULL_UNLIKELY(wait->traces_end)) {
        lull_wait_trace_return(wait, elapsed);
    }
    lull_participant_yielded(&thread->participant, lull_occupancy_row(cpu), wait->now);
    thread->crowded = elapsed >= SWITCHED_NS;
    if (wait->seen.overdue && thread->crowded) {
        /* Time cannot prove a switch, since on some machines a yield is slow in any case. */
        thread->crowded = lull_participant_was_preempted(&thread->participant);
        if (thread->crowded) {
            lull_backoff_give_up(&history_of(wait)->first_spin);
            wait->seen.first_spin_pays = false;
        }
    }
    wait->seen.spent_ns += lull_min(elapsed, YIELD_COST_NS);
    wait->seen.unyielded_ns = 0;
    wait->seen.overdue = false;
    thread->unyielded = 0;
    thread->yielded_at = wait->now;
}

static enum lull_step time_out(struct lull_wait *wait)
{
    if (LULL_UNLIKELY(wait->traces_end)) {
        lull_wait_trace_end(wait, true);
    }
    if (wait->stage != LULL_STAGE_FRESH) {
        advance(wait, LULL_SLEEP);
        wait->stage = LULL_STAGE_FRESH;
    }
    return LULL_STEP_TIMEOUT;
}

static LULL_OUT_OF_LINE enum lull_step observe_and_act(struct lull_wait *wait)
{
    if (wait->expired) {
        return time_out(wait);
    }
    uint64_t now = lull_now();
    if (wait->stage == LULL_STAGE_FRESH) {
        start_observing(wait, now);
    } else if (wait->action == LULL_SPIN) {
        end_slice(wait, now);
    }
    wait->now = now;
    if (now >= wait->options.deadline) {
        wait->expired = true;
        return LULL_STEP_POLL;
    }

    int cpu = sched_getcpu();
    /* A thread that has begun to sleep no longer wants the CPU, so it stays out of the table. */
    bool sleeps = wait->stage == LULL_STAGE_SLEEPING;
    if (!sleeps) {
        observe(wait, cpu);
    }
    enum lull_action action = sleeps ? LULL_SLEEP : lull_policy_decide(&wait->seen);
    advance(wait, action);
    if (action == LULL_SPIN && wait->action != LULL_SPIN) {
        lull_count(LULL_COUNTER_SPINS, 1);
    }
    wait->action = action;
    if (LULL_UNLIKELY(wait->traced)) {
        lull_wait_trace_action(wait);
    }
    if (action == LULL_SPIN) {
        wait->polls_left = wait->polls - 1;
    } else if (action == LULL_YIELD) {
        yield(wait, cpu);
    } else {
        lull_participant_block(&lull_wait_thread.participant);
    }
    return action == LULL_SLEEP ? LULL_STEP_SLEEP : LULL_STEP_POLL;
}

static bool may_be_eager(const struct lull_wait *wait)
{
    const struct lull_wait_thread *thread = &lull_wait_thread;
    if (wait->hint >= 0 || lull_wait_get_mode() != LULL_WAIT_AUTO) {
        return false;
    }
    bool is_quick = history_of(wait)->quick_waits >= EAGER_AFTER_QUICK_WAITS;
    if (!has_baseline(wait)) {
        return is_quick && !is_overdue();
    }
    bool would_spin = wait->options.baseline == LULL_BASELINE_SPIN || thread->saw_foreign_load;
    bool has_turn = thread->participant.shared_until == 0 ||
                    (is_quick && thread->unyielded % EAGER_WAITS_A_TURN != 0);
    return would_spin && has_turn && !lull_quota_is_tight() &&
           lull_participant_has_kept(&thread->participant, lull_occupancy_row(sched_getcpu()));
}

enum lull_step lull_wait_decide(struct lull_wait *wait)
{
    if (wait->stage == LULL_STAGE_FRESH && !wait->expired) {
        if (lull_tracing() || LULL_UNLIKELY(wait->options.is_measured)) {
            lull_wait_trace_start(wait);
        }
        wait->history = lull_history_find(wait->options.site);
        lull_wait_thread.unyielded++;
        if (may_be_eager(wait)) {
            lull_count(LULL_COUNTER_SPINS, 1);
            wait->stage = LULL_STAGE_EAGER;
            wait->polls_left = wait->options.is_opaque ? EAGER_OPAQUE_POLLS : EAGER_POLLS;
            return LULL_STEP_POLL;
        }
    } else if (wait->stage == LULL_STAGE_EAGER) {
        if (LULL_UNLIKELY(wait->traces_end)) {
            lull_wait_trace_eager_end(wait);
        }
        wait->stage = LULL_STAGE_FRESH;
    }
    return observe_and_act(wait);
}

void lull_wait_stop_spinning(struct lull_wait *wait)
{
    lull_wait_read_clock(wait);
    if (wait->stage <= LULL_STAGE_EAGER) {
        wait->history = lull_history_find(wait->options.site);
        start_observing(wait, wait->now);
    }
    wait->polls_left = 0;
    wait->action = LULL_SLEEP;
    wait->stage = LULL_STAGE_SLEEPING;
    lull_participant_block(&lull_wait_thread.participant);
}

void lull_wait_for_batch(void)
{
    uint64_t end = lull_now() + BATCH_NS;
    while (lull_now() < end) {
        lull_cpu_relax();
    }
}

uint64_t lull_wait_descriptor_deadline(const struct lull_wait *wait, uint64_t until)
{
    const struct lull_observations *seen = &wait->seen;
    bool could_spin = seen->mode == LULL_WAIT_AUTO && seen->peer != LULL_PEER_HERE &&
                      !seen->crowded && !seen->quota_spent;
    return could_spin ? lull_wake_calibrate_begin(wait->now, until) : until;
}

void lull_wait_sleep(struct lull_wait *wait, _Atomic uint32_t *word, uint32_t expected, bool shared,
                     uint64_t until)
{
    lull_count(LULL_COUNTER_SLEEPS, 1);
    lull_futex_wait(word, expected, shared, until, until < wait->now + PUNCTUAL_BELOW_NS);
    lull_wait_record_sleep(wait);
}

void lull_wait_record_sleep(struct lull_wait *wait)
{
    uint64_t start = wait->now;
    uint64_t elapsed = lull_wait_read_clock(wait) - start;
    lull_count(LULL_COUNTER_SLEEP_NS, elapsed);
    if (LULL_UNLIKELY(wait->traces_end)) {
        lull_wait_trace_return(wait, elapsed);
    }
}

static void review_sleeps(struct lull_wait *wait, struct lull_history *history)
{
    uint64_t waited_ns = wait->now - wait->start;
    if (wait->sleep.has_listened) {
        history->was_notified = wait->sleep.was_notified;
    }
    if (has_baseline(wait) && waited_ns >= lull_policy_patience(&wait->seen)) {
        lull_backoff_miss(&history->patience);
    } else if (has_baseline(wait)) {
        lull_backoff_hit(&history->patience);
    } else if (!wait->seen.foreign_load && !wait->seen.patience_pays &&
               waited_ns < 2 * lull_policy_budget(&wait->seen)) {
        /*
         * A wait that was short even with a sleep in it shows that the long waits are over. Beside
         * foreign load it shows nothing, since the sleep may be what let the peer run.
         */
        history->patience.skips = 0;
    }
}

void lull_wait_update_history(struct lull_wait *wait)
{
    struct lull_participant *self = &lull_wait_thread.participant;
    struct lull_history *history = history_of(wait);
    if (wait->stage == LULL_STAGE_SLEEPING) {
        review_sleeps(wait, history);
    } else {
        lull_backoff_hit(&history->patience);
    }
    /* A spin that the peer has preempted to give its answer has gained nothing. */
    bool has_kept_cpu = lull_participant_has_kept(self, self->row);
    if (wait->stage == LULL_STAGE_FIRST_SPIN && !has_kept_cpu) {
        lull_backoff_miss(&history->first_spin);
    } else if (wait->stage == LULL_STAGE_FIRST_SPIN) {
        history->quick_waits = (uint8_t)lull_min(history->quick_waits + 1U, UINT8_MAX);
        /* With a baseline, the spin is a guess, which a crowd makes right by chance quite often. */
        if (!has_baseline(wait) || history->quick_waits >= EAGER_AFTER_QUICK_WAITS) {
            lull_backoff_hit(&history->first_spin);
        }
    }
    if (has_baseline(wait)) {
        lull_participant_work(self, wait->now);
    }
}
