/* The rules and constants of the waiting policy. Nothing here has state or reads a clock. */
#include "wait/policy.h"

#define MIN_BUDGET_NS (20 * LULL_US)
#define MAX_BUDGET_NS (500 * LULL_US)

/* The time that a network adds to the cost of a wake-up. */
#define ROUND_TRIP_NS (60 * LULL_US)

/*
 * The least budget when the peer is on another host. A transfer is invisible until it is complete,
 * and a mebibyte takes about this long at 20 Gbit/s.
 */
#define REMOTE_BUDGET_NS (500 * LULL_US)

/* How often a long spin yields, in case another thread is waiting for the CPU. */
#define YIELD_INTERVAL_NS (10 * LULL_US)
#define BASELINE_YIELD_INTERVAL_NS (100 * LULL_US)

/*
 * The least budget of a wait with a baseline on a CPU with foreign load. There, spinning uses up
 * the thread's fair share of the CPU, which its work needs afterwards. After this long, the cost of
 * a wake-up is small compared to the wait.
 */
#define LOADED_BUDGET_NS (200 * LULL_US)

/*
 * The same for a wait without a baseline, which is sure to be woken. A sleeper hands its CPU to the
 * foreign load and may not get it back at once, which costs more than the measured wake-up.
 */
#define NOISY_BUDGET_NS (85 * LULL_US)

/*
 * The first spin on a shared CPU. It is long enough for a reply from a peer that first yields to
 * another thread, and gets its CPU straight back.
 */
#define SHARED_SPIN_NS (10 * LULL_US)

/*
 * How long a wait with a baseline keeps a CPU that nothing else wants. A peer that has been
 * preempted runs again within this time. Sleeping sooner would leave this CPU idle. The scheduler
 * would then move the process that preempted the peer to this CPU, where it would preempt this
 * thread.
 */
#define MAX_AWAKE_NS (20 * LULL_MS)

/*
 * The same limit on a shared CPU. It is longer because threads that share CPUs wake up unevenly
 * spread over them, and the scheduler takes several milliseconds to balance them again.
 */
#define SHARED_MAX_AWAKE_NS (100 * LULL_MS)

/*
 * The same limit for a team. A wake-up adds only a few percent to a longer wait, and a worker that
 * waits for the next parallel region may be idle for much longer.
 */
#define TEAM_MAX_AWAKE_NS (2 * LULL_MS)

/*
 * The bounds of a timed sleep. A sleep below the minimum costs more CPU time than it frees. At the
 * maximum, waking up costs about a thousandth of a CPU.
 */
#define MIN_SLEEP_NS (10 * LULL_US)
#define MAX_SLEEP_NS (10 * LULL_MS)
#define MAX_BASELINE_SLEEP_NS (40 * LULL_MS)

/*
 * A deferral lasts at most this long for each waiter. Waking one costs about 8 us, so together they
 * take a few percent of a CPU. With the minimum, 8 waiters or fewer are never deferred.
 */
#define DEFERRAL_PER_WAITER_NS (500 * LULL_US)
#define MIN_DEFERRAL_NS (UINT64_C(1) << 22)

/* The longest sleep that ignores notifications. It saves the notifier dozens of system calls. */
#define MAX_MUTED_SLEEP_NS (200 * LULL_US)

/* The bounds of a sleep on a lock. The least is longer than a wait for a few time slices. */
#define MIN_LOCK_SLEEP_NS (20 * LULL_MS)
#define MAX_LOCK_SLEEP_NS LULL_SECOND

/* The long budget is this many budgets. After it, a wake-up adds only 7% to the wait. */
enum {
    BUDGETS_PER_LONG_BUDGET = 7
};

uint64_t lull_policy_budget(const struct lull_observations *observed)
{
    uint64_t wake_cost_ns = observed->wake_cost_ns + (observed->peer_is_remote ? ROUND_TRIP_NS : 0);
    /*
     * If the budget were below the cost of a wake-up, two threads that reply to each other would
     * keep sleeping in every round once one of them had slept.
     */
    uint64_t budget = lull_min(lull_max(2 * wake_cost_ns, MIN_BUDGET_NS), MAX_BUDGET_NS);
    return observed->peer_is_remote && !observed->foreign_load ? lull_max(budget, REMOTE_BUDGET_NS)
                                                               : budget;
}

uint64_t lull_policy_long_budget(const struct lull_observations *observed)
{
    return lull_min(BUDGETS_PER_LONG_BUDGET * lull_policy_budget(observed),
                    LULL_MAX_LONG_BUDGET_NS);
}

/* For a wait with a baseline: whether a yield would give the CPU away for a long time. */
static bool yields_are_slow(const struct lull_observations *observed)
{
    /* Only a team is sure to be woken, so only for a team is sleeping a cure for starvation. */
    return observed->foreign_load ||
           (observed->is_starved && observed->baseline == LULL_BASELINE_TEAM) ||
           (observed->cpu_computing && observed->baseline != LULL_BASELINE_YIELD);
}

uint64_t lull_policy_first_spin(const struct lull_observations *observed)
{
    if (observed->baseline == LULL_BASELINE_NONE) {
        return LULL_BRIEF_SPIN_NS;
    }
    /* A team's threads are always woken when their wait ends, so for them a sleep is cheap. */
    bool can_give_way = !yields_are_slow(observed) || observed->baseline == LULL_BASELINE_TEAM;
    return observed->cpu_shared && can_give_way ? SHARED_SPIN_NS : lull_policy_budget(observed);
}

uint64_t lull_policy_max_awake(const struct lull_observations *observed)
{
    if (observed->baseline == LULL_BASELINE_TEAM) {
        return TEAM_MAX_AWAKE_NS;
    }
    return observed->cpu_shared ? SHARED_MAX_AWAKE_NS : MAX_AWAKE_NS;
}

uint64_t lull_policy_timed_sleep(uint64_t waited_ns)
{
    return lull_min(lull_max(waited_ns / 12, MIN_SLEEP_NS), MAX_SLEEP_NS);
}

uint64_t lull_policy_baseline_sleep(uint64_t waited_ns, bool expects_notify)
{
    /* If notifications end the sleeps, short timeouts would only disturb other work on the CPU. */
    waited_ns = expects_notify ? lull_max(waited_ns, MAX_AWAKE_NS) : waited_ns;
    return lull_min(lull_max(waited_ns / 24, MIN_SLEEP_NS), MAX_BASELINE_SLEEP_NS);
}

uint64_t lull_policy_lock_sleep(uint64_t waited_ns)
{
    return lull_min(lull_max(waited_ns, MIN_LOCK_SLEEP_NS), MAX_LOCK_SLEEP_NS);
}

uint64_t lull_policy_deferral(uint64_t waited_ns, unsigned waiters)
{
    uint64_t length = lull_min(waited_ns / 3, waiters * DEFERRAL_PER_WAITER_NS);
    return length < MIN_DEFERRAL_NS ? 0 : UINT64_C(1) << lull_log2(length);
}

uint64_t lull_policy_muted_sleep(uint64_t futile_ns)
{
    return lull_min(lull_policy_timed_sleep(futile_ns), MAX_MUTED_SLEEP_NS);
}

bool lull_policy_has_cpu_to_spare(const struct lull_observations *observed)
{
    return !observed->cpu_shared && !observed->foreign_load && !observed->quota_tight;
}

static bool is_for_lock(const struct lull_observations *observed)
{
    return observed->peer == LULL_PEER_RUNNING || observed->peer == LULL_PEER_NOT_RUNNING;
}

bool lull_policy_allows_long_budget(const struct lull_observations *observed)
{
    if (observed->foreign_load || observed->quota_tight || is_for_lock(observed)) {
        return false;
    }
    /*
     * Waiters that share a CPU need it too. Otherwise one sleep in a ring of them lengthens the
     * others' waits, until all of them sleep in every round.
     */
    return observed->cpu_shared ? observed->peer != LULL_PEER_UNKNOWN
                                : observed->peer == LULL_PEER_ELSEWHERE;
}

static enum lull_action decide_for_lock(const struct lull_observations *observed)
{
    if (observed->peer != LULL_PEER_RUNNING) {
        return LULL_SLEEP;
    }
    if (observed->cpu_shared && !observed->foreign_load) {
        /*
         * A contender does not yield, because the scheduler would then keep it waiting later on,
         * when it holds this lock or another.
         */
        return observed->spent_ns < LULL_BRIEF_SPIN_NS ? LULL_SPIN : LULL_SLEEP;
    }
    uint64_t limit = lull_policy_has_cpu_to_spare(observed) ? lull_policy_long_budget(observed)
                                                            : lull_policy_budget(observed);
    return observed->spent_ns < limit ? LULL_SPIN : LULL_SLEEP;
}

static uint64_t time_before_sleep(const struct lull_observations *observed)
{
    uint64_t budget = lull_policy_budget(observed);
    bool shares_with_own_wait = observed->peer == LULL_PEER_ELSEWHERE_CPU_SHARED;
    if (observed->foreign_load && (observed->cpu_shared || shares_with_own_wait)) {
        /*
         * Spinning would use up the CPU share that lets a woken thread preempt the foreign load.
         * But threads that have been replying to each other quickly keep their budget. Without it,
         * one late reply would make both of them sleep in every round.
         */
        return observed->try_first_spin && !shares_with_own_wait ? budget : 0;
    }
    if (observed->foreign_load && !observed->quota_tight) {
        return lull_max(budget, NOISY_BUDGET_NS);
    }
    bool yields_to_work = observed->yield_switched && !observed->cpu_shared;
    bool is_patient =
        observed->try_long_spin && !yields_to_work && lull_policy_allows_long_budget(observed);
    uint64_t long_budget = lull_policy_long_budget(observed);
    return is_patient && observed->waited_ns < long_budget ? long_budget : budget;
}

static enum lull_action decide_without_baseline(const struct lull_observations *observed)
{
    if (is_for_lock(observed)) {
        return decide_for_lock(observed);
    }
    if (observed->spent_ns >= time_before_sleep(observed)) {
        return LULL_SLEEP;
    }
    if (observed->is_spare && !lull_policy_has_cpu_to_spare(observed)) {
        /* Both waiters would rush for each signal, and take CPU time from whoever sends it. */
        return LULL_SLEEP;
    }
    if (observed->peer == LULL_PEER_HERE) {
        /* The peer cannot run until this thread stops, so any spin is wasted. */
        return observed->foreign_load ? LULL_SLEEP : LULL_YIELD;
    }
    if (observed->yield_overdue && !observed->foreign_load) {
        /* Otherwise two threads that reply to each other quickly would starve all the others. */
        return LULL_YIELD;
    }
    if (observed->foreign_load ||
        (observed->spent_ns < LULL_BRIEF_SPIN_NS && observed->try_first_spin)) {
        return LULL_SPIN;
    }
    return observed->yield_switched || observed->spun_since_yield_ns >= YIELD_INTERVAL_NS
               ? LULL_YIELD
               : LULL_SPIN;
}

static enum lull_action decide_with_baseline(const struct lull_observations *observed)
{
    uint64_t budget = lull_policy_budget(observed);
    if (observed->waited_ns >= lull_policy_max_awake(observed) ||
        (observed->quota_tight && observed->spent_ns >= budget)) {
        return LULL_SLEEP;
    }
    bool is_team = observed->baseline == LULL_BASELINE_TEAM;
    if (is_team && observed->spent_ns >= LULL_TEAM_SPIN_NS &&
        (!observed->long_waits_end_soon || observed->cpu_shared)) {
        return LULL_SLEEP;
    }
    /* A peer that has not waited lately does not make its CPU look shared. */
    bool peer_is_here = is_team && observed->peer == LULL_PEER_HERE;
    bool would_yield = observed->baseline == LULL_BASELINE_YIELD;
    /* Even on a shared CPU, the peer may be running elsewhere. Only the history can show that. */
    bool tries_spin =
        observed->try_first_spin && observed->spent_ns < lull_policy_first_spin(observed);
    if (observed->cpu_shared && yields_are_slow(observed)) {
        /* A woken thread preempts the running one, whereas a thread that has yielded does not. */
        return tries_spin ? LULL_SPIN : LULL_SLEEP;
    }
    if (observed->foreign_load) {
        uint64_t limit = is_team ? budget : lull_max(budget, LOADED_BUDGET_NS);
        return observed->spent_ns < limit && !peer_is_here ? LULL_SPIN : LULL_SLEEP;
    }
    if (observed->cpu_shared || peer_is_here) {
        return tries_spin && !would_yield && observed->since_yield_ns < LULL_QUANTUM_NS
                   ? LULL_SPIN
                   : LULL_YIELD;
    }
    uint64_t interval = is_team ? YIELD_INTERVAL_NS : BASELINE_YIELD_INTERVAL_NS;
    return would_yield || observed->spun_since_yield_ns >= interval ? LULL_YIELD : LULL_SPIN;
}

static enum lull_action decide_automatically(const struct lull_observations *observed)
{
    if (!observed->try_staying_awake ||
        (observed->quota_exhausted && observed->spent_ns >= LULL_BRIEF_SPIN_NS)) {
        return LULL_SLEEP;
    }
    return observed->baseline == LULL_BASELINE_NONE ? decide_without_baseline(observed)
                                                    : decide_with_baseline(observed);
}

/* Whether the wait should keep its CPU, so that the scheduler does not move the peer there. */
static bool avoids_stacking(const struct lull_observations *observed)
{
    if (observed->waited_ns >= observed->stacking_credit_ns || observed->quota_tight ||
        observed->is_spare || is_for_lock(observed)) {
        return false;
    }
    if (observed->foreign_load) {
        /* The load may have moved to the peer's CPU, which only a yield would show. */
        return !observed->cpu_shared &&
               (observed->peer == LULL_PEER_ELSEWHERE || observed->peer == LULL_PEER_UNKNOWN);
    }
    return !observed->cpu_wanted;
}

enum lull_action lull_policy_decide(const struct lull_observations *observed)
{
    switch (observed->mode) {
    case LULL_WAIT_SPIN:
        return LULL_SPIN;
    case LULL_WAIT_YIELD:
        return LULL_YIELD;
    case LULL_WAIT_SLEEP:
        return LULL_SLEEP;
    default:
        break;
    }
    enum lull_action action = decide_automatically(observed);
    if (action != LULL_SLEEP || !avoids_stacking(observed)) {
        return action;
    }
    return observed->foreign_load || observed->spun_since_yield_ns < YIELD_INTERVAL_NS ? LULL_SPIN
                                                                                       : LULL_YIELD;
}
