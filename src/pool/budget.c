/*
 * The workers get the larger of their share and the spare CPUs.
 *
 * The share is credit that they earn as the application runs and spend as they do, so it comes out
 * right however the scheduler deals, and a task that overran is paid for afterwards.
 *
 * The spare CPUs are those that the application does not ask for, less those that other processes
 * take. Nothing tells the second directly. But if the application waits, then only what the workers
 * used beyond that waiting was spare, so lasting waiting drives the figure to nothing. It creeps
 * back while the application does not wait.
 */
#include "pool/budget.h"

#define MS 1e6

/* Long enough that a thread which waits out one time slice now and then stays below STARVED. */
#define AVERAGE_NS (100 * MS)

/* Waiting above STARVED shrinks the spare CPUs, and below CALM lets them grow. Every busy thread
 * waits a little for the kernel's own, which adds up on a large machine. */
#define STARVED_CPUS 0.15
#define CALM_CPUS 0.05
#define INCIDENTAL_WAITING 0.02

/* Two samples in a row that are this far from the average mark a change, and start it afresh. */
#define SURPRISE_CPUS 0.4

/* An application that asks for less is idle, and spare CPUs this near a whole number are that. */
#define SLIGHT_CPUS 0.2

/* A CPU that others took is tried again over about as long as the application had to wait, so a
 * passing disturbance costs little. After a brief one, the average need not fall first. */
#define LEAST_RECOVERY_NS (30 * MS)
#define BRIEF_NS (100 * MS)
#define MOST_RECOVERY_NS (500 * MS)

/* Credit keeps for a few samples. The aim is lower than the share by about what that can add to
 * one second, since the share is an upper bound. */
#define LEAST_HORIZON_NS (60 * MS)
#define MOST_HORIZON_NS (1000 * MS)
#define HORIZON_SAMPLES 4
#define AIM 0.95

/* With full credit, this many times the workers run that a fair scheduler would need. */
#define CATCH_UP 3

static double least(double first, double second)
{
    return first < second ? first : second;
}

static double most(double first, double second)
{
    return first > second ? first : second;
}

/* liblull does not link libm. */
static unsigned round_up(double value, unsigned limit)
{
    unsigned whole = (unsigned)least(value, limit);
    return whole < limit && whole < value ? whole + 1 : whole;
}

static void average(struct lull_budget *budget, const struct lull_budget_sample *sample)
{
    double elapsed = (double)sample->elapsed_ns;
    double application = (double)sample->application_ns / elapsed;
    double waiting = (double)sample->waiting_ns / elapsed;
    if (sample->stalled) {
        waiting = most(waiting, least(budget->waiting, 1));
    }
    double demand = budget->application + budget->waiting;
    double change = application + waiting - demand;
    double far = SURPRISE_CPUS * most(1, demand);
    int surprise = (change > far) - (change < -far && !sample->stalled);
    if (surprise != 0 && surprise == budget->surprise) {
        budget->span_ns = 0;
        surprise = 0;
    }
    budget->surprise = surprise;
    budget->span_ns = least(budget->span_ns + elapsed, AVERAGE_NS);
    double weight = least(elapsed / budget->span_ns, 1);
    budget->application += weight * (application - budget->application);
    budget->waiting += weight * (waiting - budget->waiting);
    budget->workers += weight * ((double)sample->worker_ns / elapsed - budget->workers);
    if (elapsed > 2 * AVERAGE_NS) {
        /* The pool has been at rest, which says little about what follows. */
        budget->span_ns = 0;
    }
    budget->unsettled = surprise != 0 || budget->span_ns < AVERAGE_NS / 2;
}

static void find_taken(struct lull_budget *budget, const struct lull_budget_sample *sample,
                       double unasked)
{
    double elapsed = (double)sample->elapsed_ns;
    double incidental = INCIDENTAL_WAITING * budget->application;
    double waiting = budget->waiting - incidental;
    bool is_calm =
        !sample->stalled && (double)sample->waiting_ns / elapsed - incidental < CALM_CPUS;
    if (waiting > STARVED_CPUS && !is_calm) {
        budget->taken = most(budget->taken, unasked - most(budget->workers - budget->waiting, 0));
        budget->starved_ns = least(budget->starved_ns + elapsed, MOST_RECOVERY_NS);
    } else if (budget->application + budget->waiting < STARVED_CPUS && !sample->stalled) {
        budget->taken = 0;
    } else if (is_calm && (waiting < CALM_CPUS || budget->starved_ns < BRIEF_NS)) {
        double step =
            most(1, budget->taken) * elapsed / most(budget->starved_ns, LEAST_RECOVERY_NS);
        budget->taken = most(budget->taken - step, 0);
    }
    if (budget->taken == 0 && waiting < CALM_CPUS) {
        budget->starved_ns = most(budget->starved_ns - elapsed, 0);
    }
}

static double find_spare(struct lull_budget *budget, const struct lull_budget_sample *sample)
{
    double demand = budget->application + budget->waiting;
    double unasked = most(sample->cpus - demand, 0);
    find_taken(budget, sample, unasked);
    double spare = most(unasked - budget->taken, 0);
    double whole = (unsigned)(spare + SLIGHT_CPUS);
    return spare - whole < SLIGHT_CPUS && (whole > 0 || demand > SLIGHT_CPUS) ? whole : spare;
}

struct lull_budget lull_budget_decide(struct lull_budget budget,
                                      const struct lull_budget_sample *sample)
{
    if (sample->elapsed_ns == 0) {
        return budget;
    }
    average(&budget, sample);
    double spare = find_spare(&budget, sample);
    double elapsed = (double)sample->elapsed_ns;
    double aim = AIM * sample->share_percent;
    double ratio = aim / (100 - aim);
    double excess = (double)sample->worker_ns - ratio * (double)sample->application_ns;
    double earlier_excess = budget.excess_ns;
    bool shows_waiting = sample->stalled || (double)sample->waiting_ns > STARVED_CPUS * elapsed;
    budget.excess_ns =
        shows_waiting ? least(most(earlier_excess + excess, 0), AVERAGE_NS * sample->cpus) : 0;
    /* A task that was waited for may have started beyond the limit, and be paused there. */
    unsigned most_allowed = sample->limit + sample->blocked;
    if (spare >= round_up(sample->cpus, sample->limit) || sample->share_percent >= 100) {
        budget.credit_ns = 0;
        budget.allowed = most_allowed;
        budget.rationed = false;
        return budget;
    }

    double share = ratio * budget.application;
    double horizon = least(most(LEAST_HORIZON_NS, HORIZON_SAMPLES * elapsed), MOST_HORIZON_NS);
    double full = most(most(share, spare) * horizon, MS);
    if (spare <= share && !budget.rationed) {
        /* It takes a few samples to be sure, and they are paid for too. */
        budget.credit_ns = least(budget.credit_ns, -earlier_excess);
    }
    budget.rationed = spare <= share;
    /* One rate or the other: the larger of each sample's two would add up to more than either. */
    double earned = budget.rationed ? ratio * (double)sample->application_ns : spare * elapsed;
    budget.credit_ns = least(budget.credit_ns + earned - (double)sample->worker_ns, full);

    double wanted = (unsigned)spare;
    if (budget.credit_ns > 0 && budget.rationed) {
        /* A fair scheduler gives each runnable thread the same. */
        double fair = ratio * (budget.application + budget.waiting);
        wanted = most(wanted, CATCH_UP * fair * budget.credit_ns / full);
    } else if (budget.credit_ns > 0) {
        wanted = spare;
    }
    /* A worker that sleeps takes no CPU, and may be waiting for one that is paused. */
    budget.allowed = round_up(wanted > 0 ? wanted + sample->blocked : 0, most_allowed);
    return budget;
}
