/*
 * The steps of a wait: observing, applying the policy's decision, and updating the wait history.
 * Budgets are measured with lull_now() and not in ticks, so a jump of the CPU's counter cannot hang
 * a wait.
 */
#include "wait/wait.h"

#include "trace/counters.h"
#include "wait/mode.h"
#include "wait/quota.h"
#include "wait/sleep_hook.h"
#include "wait/wake_cost.h"

#include <sched.h>

/* A spin reads the clock once per burst of polls. The number of polls adapts to take this long. */
#define BURST_NS LULL_US

enum {
    /* The number of polls in the first burst, and in the longest. */
    FIRST_POLLS = 16,
    MAX_POLLS = 256,
    /*
     * Observing takes longer than a reply from a nearby CPU. So after several quick waits, a wait
     * first spins optimistically for a few polls, without observing anything.
     */
    OPTIMISTIC_AFTER_QUICK_WAITS = 4,
    OPTIMISTIC_POLLS = 12,
    OPTIMISTIC_LONG_POLLS = 64,
    /* A round trip through another library takes some tens of that library's polls. */
    OPTIMISTIC_OPAQUE_POLLS = 96,
    /* On a shared CPU, one wait in this many observes, to check if the quantum has run out. */
    WAITS_PER_QUANTUM_CHECK = 16,
    /*
     * A thread yields at least once in this many waits, however short they are. The second limit
     * applies if its last yield let another thread run.
     */
    WAITS_PER_YIELD = 512,
    CONTENDED_WAITS_PER_YIELD = 4,
    /* One in this many of a series of slow yields is checked for having switched threads. */
    YIELDS_PER_SWITCH_CHECK = 16,
    /* Fewer switches in a row than this may have been to the kernel's brief tasks. */
    SWITCHES_WHEN_WANTED = 3,
    /* The scale of a site's `long_spins`. It stays high only if over two thirds of the waits add.
     */
    LONG_SPINS_TO_TRY = 3,
    MAX_LONG_SPINS = 6,
    LONG_SPINS_PER_MISS = 2
};

/*
 * A yield that takes this long has probably let another thread run, which needs two context
 * switches.
 */
#define SWITCHED_NS 1200

/* Half of the least budget, which leaves time for several yields before the wait would sleep. */
#define DECISIVE_AFTER_NS (10 * LULL_US)

/* The CPU time that a yield costs the thread itself, however long other threads then run. */
#define YIELD_COST_NS LULL_US

/* A poll between two yields counts as CPU time up to this. A longer one was probably preempted. */
#define MAX_POLL_COST_NS (10 * LULL_US)

/* About the time for a cache line to travel between two distant CPUs and back. */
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

static bool yield_is_overdue(void)
{
    return lull_wait_thread.waits_since_yield >=
           (lull_wait_thread.switches != 0 ? CONTENDED_WAITS_PER_YIELD : WAITS_PER_YIELD);
}

static uint64_t stacking_credit(uint64_t now)
{
    uint64_t credit = lull_stacking_credit(&lull_wait_thread.stacking, now);
    /* A safepoint may be waiting for a thread with a hook to sleep. */
    return lull_sleep_hook == NULL ? credit : 0;
}

static void start_observing(struct lull_wait *wait, uint64_t now)
{
    wait->action = LULL_SLEEP;
    wait->polls = FIRST_POLLS;
    wait->quota_checked = false;
    wait->start = now;
    wait->late_ns = 0;
    wait->sleep = (struct lull_sleep_state){0};
    wait->observed = (struct lull_observations){
        .mode = lull_wait_get_mode(),
        .baseline = wait->options.baseline,
        .wake_cost_ns = lull_wake_cost(),
        .stacking_credit_ns = stacking_credit(now),
        .peer_is_remote = wait->options.is_remote,
        .is_spare = wait->options.is_spare,
        .long_waits_end_soon = history_of(wait)->long_waits_end_soon,
        .try_long_spin = history_of(wait)->long_spins >= LONG_SPINS_TO_TRY,
        .try_first_spin = lull_backoff_allows(&history_of(wait)->first_spin),
        .try_staying_awake = lull_backoff_allows(&history_of(wait)->staying_awake),
    };
    if (yield_is_overdue()) {
        wait->observed.yield_overdue = !wait->options.is_urgent && !has_baseline(wait);
        lull_wait_thread.waits_since_yield = 0;
    }
    lull_participant_may_block(&lull_wait_thread.participant);
    /* Wrongly assuming foreign load would suppress the yields that the baseline makes. */
    lull_wait_thread.participant.excuses_work = wait->options.baseline == LULL_BASELINE_YIELD;
}

static void end_burst(struct lull_wait *wait, uint64_t now)
{
    uint64_t elapsed = now - wait->now;
    lull_count(LULL_COUNTER_SPIN_NS, elapsed);
    if (LULL_UNLIKELY(wait->traced)) {
        lull_wait_trace_burst(elapsed);
    }
    wait->observed.spent_ns += elapsed;
    wait->observed.spun_since_yield_ns += elapsed;
    uint64_t next_polls = wait->polls * BURST_NS / lull_max(elapsed, 1);
    wait->polls = (unsigned)lull_min(lull_max(next_polls, 1), MAX_POLLS);
}

static void observe_cpu(struct lull_wait *wait, int cpu)
{
    struct lull_observations *observed = &wait->observed;
    struct lull_wait_thread *thread = &lull_wait_thread;
    struct lull_occupancy_row *row = lull_occupancy_row(cpu);
    lull_participant_stamp(&thread->participant, row, wait->now);
    observed->cpu_shared = lull_participant_shares_cpu(&thread->participant, wait->now);
    observed->cpu_computing = lull_occupancy_is_computing(row, wait->now);
    observed->is_starved = lull_starvation_is_present(&thread->starvation, wait->now);
    observed->foreign_load = lull_foreign_load_is_present(&row->foreign_load, wait->now);
    thread->saw_foreign_load = observed->foreign_load;
    /* With foreign load the thread stops yielding, so no yield would ever clear this count. */
    thread->switches = observed->foreign_load ? 0 : thread->switches;
    observed->yield_switched = thread->switches != 0;
    observed->cpu_wanted = thread->switches >= SWITCHES_WHEN_WANTED;
}

static void observe(struct lull_wait *wait, int cpu)
{
    struct lull_observations *observed = &wait->observed;
    observe_cpu(wait, cpu);
    observed->since_yield_ns = wait->now - lull_wait_thread.yielded_at;
    observed->waited_ns = wait->now - wait->start;
    observed->peer = lull_peer_on(wait->hint, cpu);
    if (observed->peer == LULL_PEER_UNKNOWN && wait->options.locate != NULL) {
        observed->peer = wait->options.locate(wait->options.locate_arg, cpu);
    }
    if (!wait->quota_checked && observed->spent_ns >= LULL_BRIEF_SPIN_NS &&
        observed->mode == LULL_WAIT_AUTO) {
        wait->quota_checked = true;
        if (!wait->options.is_urgent) {
            lull_quota_refresh(wait->now);
        }
        observed->quota_tight = lull_quota_is_tight();
        observed->quota_exhausted = !lull_quota_grants(wait->now, lull_policy_budget(observed));
        lull_wait_read_clock(wait);
    }
}

/* Moves to the stage that `action` belongs to, and records a miss for a stage that failed. */
static void advance_stage(struct lull_wait *wait, enum lull_action action)
{
    struct lull_history *history = history_of(wait);
    enum lull_stage next = LULL_STAGE_SPIN_OR_YIELD;
    if (action == LULL_SLEEP) {
        next = LULL_STAGE_SLEEPING;
    } else if (action == LULL_SPIN && wait->stage <= LULL_STAGE_FIRST_SPIN &&
               wait->observed.spent_ns < lull_policy_first_spin(&wait->observed)) {
        next = LULL_STAGE_FIRST_SPIN;
    }
    if (wait->stage == LULL_STAGE_FIRST_SPIN && next != LULL_STAGE_FIRST_SPIN &&
        wait->observed.try_first_spin) {
        lull_backoff_miss(&history->first_spin);
    }
    if (next == LULL_STAGE_SLEEPING && wait->stage != LULL_STAGE_FRESH &&
        wait->stage != LULL_STAGE_SLEEPING && !has_baseline(wait)) {
        lull_backoff_miss(&history->staying_awake);
    }
    if (next != LULL_STAGE_FIRST_SPIN) {
        history->quick_waits = 0;
    }
    wait->stage = next;
}

uint64_t lull_wait_yield(struct lull_occupancy_row *row, uint64_t start)
{
    sched_yield();
    uint64_t now = lull_now();
    lull_count(LULL_COUNTER_YIELDS, 1);
    lull_count(LULL_COUNTER_YIELD_NS, now - start);
    lull_participant_yielded(&lull_wait_thread.participant, row, now);
    return now;
}

/* The time alone does not prove a switch, because on some machines every yield is slow. */
static bool has_switched(const struct lull_wait *wait, uint64_t yield_ns)
{
    struct lull_wait_thread *thread = &lull_wait_thread;
    bool is_likely =
        wait->observed.cpu_shared ||
        (thread->switches != 0 && ++thread->slow_yields % YIELDS_PER_SWITCH_CHECK != 0);
    /* A wrong guess would soon make this wait sleep, although it has the credit to stay awake. */
    bool is_decisive =
        wait->observed.stacking_credit_ns != 0 && wait->observed.spent_ns >= DECISIVE_AFTER_NS;
    bool is_due = wait->observed.yield_overdue || !is_likely || is_decisive;
    return yield_ns >= SWITCHED_NS &&
           (!is_due || lull_participant_was_preempted(&thread->participant));
}

static void yield(struct lull_wait *wait, int cpu)
{
    struct lull_wait_thread *thread = &lull_wait_thread;
    uint64_t start = wait->now;
    wait->now = lull_wait_yield(lull_occupancy_row(cpu), start);
    uint64_t elapsed = wait->now - start;
    if (LULL_UNLIKELY(wait->traces_end)) {
        lull_wait_trace_return(wait, elapsed);
    }
    lull_starvation_record(&thread->starvation, start - thread->yielded_at, elapsed, wait->now);
    thread->switches = has_switched(wait, elapsed) ? thread->switches + 1 : 0;
    lull_stacking_record(&thread->stacking, thread->switches, wait->now);
    if (wait->observed.yield_overdue && thread->switches != 0) {
        lull_backoff_give_up(&history_of(wait)->first_spin);
        wait->observed.try_first_spin = false;
    }
    wait->observed.spent_ns += lull_min(elapsed, YIELD_COST_NS);
    wait->observed.spun_since_yield_ns = 0;
    wait->observed.yield_overdue = false;
    thread->waits_since_yield = 0;
    thread->yielded_at = wait->now;
}

static enum lull_step time_out(struct lull_wait *wait)
{
    if (LULL_UNLIKELY(wait->traces_end)) {
        lull_wait_trace_end(wait, true);
    }
    if (wait->stage != LULL_STAGE_FRESH) {
        advance_stage(wait, LULL_SLEEP);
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
        end_burst(wait, now);
    } else if (wait->action == LULL_YIELD) {
        wait->observed.spent_ns += lull_min(now - wait->now, MAX_POLL_COST_NS);
    }
    wait->now = now;
    if (now >= wait->options.deadline) {
        wait->expired = true;
        return LULL_STEP_POLL;
    }

    int cpu = sched_getcpu();
    /* A thread that has begun to sleep no longer wants the CPU, so it does not stamp its row. */
    bool sleeps = wait->stage == LULL_STAGE_SLEEPING;
    if (!sleeps) {
        observe(wait, cpu);
    }
    enum lull_action action = sleeps ? LULL_SLEEP : lull_policy_decide(&wait->observed);
    advance_stage(wait, action);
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
        lull_participant_may_block(&lull_wait_thread.participant);
    }
    if (LULL_UNLIKELY(wait->observed.mode != LULL_WAIT_AUTO) && action != LULL_SLEEP &&
        wait->observed.spent_ns >= lull_policy_budget(&wait->observed)) {
        /* A program that relies on the hook must work whatever LULL_WAIT says. */
        lull_sleep_hook_poll();
    }
    return action == LULL_SLEEP ? LULL_STEP_SLEEP : LULL_STEP_POLL;
}

static bool may_spin_optimistically(const struct lull_wait *wait)
{
    const struct lull_wait_thread *thread = &lull_wait_thread;
    if (wait->hint >= 0 || lull_wait_get_mode() != LULL_WAIT_AUTO) {
        return false;
    }
    bool is_quick = history_of(wait)->quick_waits >= OPTIMISTIC_AFTER_QUICK_WAITS;
    if (!has_baseline(wait)) {
        return is_quick && !yield_is_overdue();
    }
    bool would_spin = wait->options.baseline != LULL_BASELINE_YIELD || thread->saw_foreign_load;
    bool may_keep_cpu = thread->participant.shared_until == 0 ||
                        (is_quick && thread->waits_since_yield % WAITS_PER_QUANTUM_CHECK != 0);
    return would_spin && may_keep_cpu && !lull_quota_is_tight() &&
           lull_participant_kept_cpu(&thread->participant, lull_occupancy_row(sched_getcpu()));
}

enum lull_step lull_wait_decide(struct lull_wait *wait)
{
    if (wait->stage == LULL_STAGE_FRESH && !wait->expired) {
        if (lull_tracing() || LULL_UNLIKELY(wait->options.is_measured)) {
            lull_wait_trace_start(wait);
        }
        wait->history = lull_history_find(wait->options.site);
        lull_wait_thread.waits_since_yield++;
        lull_wait_thread.stacking.waits++;
        if (may_spin_optimistically(wait)) {
            lull_count(LULL_COUNTER_SPINS, 1);
            wait->stage = LULL_STAGE_OPTIMISTIC;
            wait->polls_left =
                wait->options.has_long_polls ? OPTIMISTIC_LONG_POLLS : OPTIMISTIC_POLLS;
            wait->polls_left = wait->options.is_opaque ? OPTIMISTIC_OPAQUE_POLLS : wait->polls_left;
            return LULL_STEP_POLL;
        }
    } else if (wait->stage == LULL_STAGE_OPTIMISTIC) {
        if (LULL_UNLIKELY(wait->traces_end)) {
            lull_wait_trace_untimed_spin(wait);
        }
        wait->stage = LULL_STAGE_FRESH;
    }
    return observe_and_act(wait);
}

void lull_wait_stop_spinning(struct lull_wait *wait)
{
    lull_wait_read_clock(wait);
    if (wait->stage <= LULL_STAGE_OPTIMISTIC) {
        wait->history = lull_history_find(wait->options.site);
        start_observing(wait, wait->now);
    }
    wait->polls_left = 0;
    wait->action = LULL_SLEEP;
    wait->stage = LULL_STAGE_SLEEPING;
    lull_participant_may_block(&lull_wait_thread.participant);
}

void lull_wait_for_batch(void)
{
    uint64_t end = lull_now() + BATCH_NS;
    while (lull_now() < end) {
        lull_cpu_relax();
    }
}

static void update_history_after_sleep(struct lull_wait *wait, struct lull_history *history)
{
    uint64_t waited_ns = wait->now - wait->start;
    if (wait->sleep.used_eventcount) {
        history->was_notified = wait->sleep.was_notified;
    }
    if (has_baseline(wait) && waited_ns >= lull_policy_max_awake(&wait->observed)) {
        lull_backoff_miss(&history->staying_awake);
    } else if (has_baseline(wait)) {
        lull_backoff_hit(&history->staying_awake);
    } else if (!wait->observed.foreign_load && !wait->observed.try_staying_awake &&
               waited_ns < (history->long_spins >= LONG_SPINS_TO_TRY
                                ? lull_policy_long_budget(&wait->observed)
                                : 2 * lull_policy_budget(&wait->observed))) {
        /*
         * A wait that was short even with a sleep in it shows that the long waits are over. With
         * foreign load it proves nothing, because the sleep may be what let the peer run.
         */
        history->staying_awake.skips = 0;
    }
}

/* Only a wait that outlasts the budget shows whether the long budget is worth trying. */
static void update_long_spins(const struct lull_wait *wait, struct lull_history *history)
{
    const struct lull_observations *observed = &wait->observed;
    uint64_t waited_ns = wait->now - wait->start;
    if (waited_ns >= lull_policy_long_budget(observed) ||
        !lull_policy_allows_long_budget(observed)) {
        history->long_spins = history->long_spins > LONG_SPINS_PER_MISS
                                  ? (uint8_t)(history->long_spins - LONG_SPINS_PER_MISS)
                                  : 0;
    } else if (waited_ns >= lull_policy_budget(observed)) {
        history->long_spins = (uint8_t)lull_min(history->long_spins + 1U, MAX_LONG_SPINS);
    }
}

void lull_wait_update_history(struct lull_wait *wait)
{
    struct lull_participant *self = &lull_wait_thread.participant;
    struct lull_history *history = history_of(wait);
    if (wait->now - wait->start >= LULL_TEAM_SPIN_NS) {
        history->long_waits_end_soon =
            wait->now - wait->start < lull_policy_max_awake(&wait->observed);
    }
    if (wait->stage > LULL_STAGE_FIRST_SPIN && !has_baseline(wait)) {
        update_long_spins(wait, history);
    }
    if (wait->stage == LULL_STAGE_SLEEPING) {
        update_history_after_sleep(wait, history);
    } else {
        lull_backoff_hit(&history->staying_awake);
    }
    /* If the peer had to preempt this thread in order to reply, the spin gained nothing. */
    bool has_kept_cpu = lull_participant_kept_cpu(self, self->row);
    if (wait->stage == LULL_STAGE_FIRST_SPIN && !has_kept_cpu) {
        lull_backoff_miss(&history->first_spin);
    } else if (wait->stage == LULL_STAGE_FIRST_SPIN) {
        history->quick_waits = (uint8_t)lull_min(history->quick_waits + 1U, UINT8_MAX);
        /* With a baseline the spin is a guess, and on a shared CPU it often succeeds by chance. */
        if (!has_baseline(wait) || history->quick_waits >= OPTIMISTIC_AFTER_QUICK_WAITS) {
            lull_backoff_hit(&history->first_spin);
        }
    }
    if (has_baseline(wait)) {
        lull_participant_begin_work(self, wait->now);
    }
}
