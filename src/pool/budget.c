/*
 * The workers get the larger of their share and the spare CPUs.
 *
 * The share is kept as credit, which the workers earn while the application runs and spend while
 * they run. The share therefore comes out right however the scheduler divides the CPUs, and a task
 * that overruns is paid for afterwards.
 *
 * The spare CPUs are those that the application does not demand, less the foreign load, which is
 * what other processes take. Foreign load cannot be measured directly. But if the application waits
 * for a CPU, then only what the workers used beyond that waiting time was really spare. Lasting
 * waiting therefore drives the spare CPUs to zero, and they grow back gradually while the
 * application does not wait.
 */
#include "pool/budget.h"

#define MS 1e6

/*
 * The span of the moving averages. It is long enough that a thread which now and then waits for one
 * time slice stays below STARVED_CPUS.
 */
#define AVERAGE_NS (100 * MS)

/*
 * Waiting above STARVED_CPUS shrinks the spare CPUs, and waiting below CALM_CPUS lets them grow.
 * Every busy thread also waits a little for kernel threads, which adds up on a large machine, so
 * INCIDENTAL_WAITING per busy CPU is ignored.
 */
#define STARVED_CPUS 0.15
#define CALM_CPUS 0.05
#define INCIDENTAL_WAITING 0.02

/*
 * Two consecutive samples this far from the average mean that the load has changed, and restart the
 * average.
 */
#define OUTLIER_CPUS 0.4

/*
 * An application that demands less than this counts as idle. A number of spare CPUs within this of
 * a whole number is rounded to it.
 */
#define NEGLIGIBLE_CPUS 0.2

/*
 * The estimate of foreign load decays over about as long as the application was starved, within
 * these bounds, so that a passing disturbance costs little. After one shorter than BRIEF_NS, the
 * decay starts without waiting for the average to fall.
 */
#define MIN_RECOVERY_NS (30 * MS)
#define BRIEF_NS (100 * MS)
#define MAX_RECOVERY_NS (500 * MS)

/*
 * Credit is capped at what the workers earn in a few samples (the horizon). The share is an upper
 * bound, so the target is lower than the share by about as much as saved credit can add to one
 * second.
 */
#define MIN_HORIZON_NS (60 * MS)
#define MAX_HORIZON_NS (1000 * MS)
#define HORIZON_SAMPLES 4
#define TARGET_FRACTION 0.95

/*
 * With full credit, allow this many times the workers that would get the share from a fair
 * scheduler.
 */
#define CATCH_UP 3

static double min(double first, double second)
{
    return first < second ? first : second;
}

static double max(double first, double second)
{
    return first > second ? first : second;
}

/* liblull does not link libm. */
static unsigned round_up(double value, unsigned limit)
{
    unsigned whole = (unsigned)min(value, limit);
    return whole < limit && whole < value ? whole + 1 : whole;
}

static void update_averages(struct lull_budget *budget, const struct lull_budget_sample *sample)
{
    double elapsed = (double)sample->elapsed_ns;
    double application = (double)sample->application_ns / elapsed;
    double waiting = (double)sample->waiting_ns / elapsed;
    if (sample->stalled) {
        waiting = max(waiting, min(budget->waiting, 1));
    }
    double demand = budget->application + budget->waiting;
    double change = application + waiting - demand;
    double threshold = OUTLIER_CPUS * max(1, demand);
    int outlier = (change > threshold) - (change < -threshold && !sample->stalled);
    if (outlier != 0 && outlier == budget->outlier) {
        budget->span_ns = 0;
        outlier = 0;
    }
    budget->outlier = outlier;
    budget->span_ns = min(budget->span_ns + elapsed, AVERAGE_NS);
    double weight = min(elapsed / budget->span_ns, 1);
    budget->application += weight * (application - budget->application);
    budget->waiting += weight * (waiting - budget->waiting);
    budget->workers += weight * ((double)sample->worker_ns / elapsed - budget->workers);
    if (elapsed > 2 * AVERAGE_NS) {
        /* The pool has been idle, and a sample of that time says little about what follows. */
        budget->span_ns = 0;
    }
    budget->is_changing = outlier != 0 || budget->span_ns < AVERAGE_NS / 2;
}

static void estimate_foreign_load(struct lull_budget *budget,
                                  const struct lull_budget_sample *sample, double unused)
{
    double elapsed = (double)sample->elapsed_ns;
    double incidental = INCIDENTAL_WAITING * budget->application;
    double waiting = budget->waiting - incidental;
    bool is_calm =
        !sample->stalled && (double)sample->waiting_ns / elapsed - incidental < CALM_CPUS;
    if (waiting > STARVED_CPUS && !is_calm) {
        budget->foreign = max(budget->foreign, unused - max(budget->workers - budget->waiting, 0));
        budget->starved_ns = min(budget->starved_ns + elapsed, MAX_RECOVERY_NS);
    } else if (budget->application + budget->waiting < STARVED_CPUS && !sample->stalled) {
        budget->foreign = 0;
    } else if (is_calm && (waiting < CALM_CPUS || budget->starved_ns < BRIEF_NS)) {
        double step = max(1, budget->foreign) * elapsed / max(budget->starved_ns, MIN_RECOVERY_NS);
        budget->foreign = max(budget->foreign - step, 0);
    }
    if (budget->foreign == 0 && waiting < CALM_CPUS) {
        budget->starved_ns = max(budget->starved_ns - elapsed, 0);
    }
}

static double estimate_spare_cpus(struct lull_budget *budget,
                                  const struct lull_budget_sample *sample)
{
    double demand = budget->application + budget->waiting;
    double unused = max(sample->cpus - demand, 0);
    estimate_foreign_load(budget, sample, unused);
    double spare = max(unused - budget->foreign, 0);
    double whole = (unsigned)(spare + NEGLIGIBLE_CPUS);
    return spare - whole < NEGLIGIBLE_CPUS && (whole > 0 || demand > NEGLIGIBLE_CPUS) ? whole
                                                                                      : spare;
}

struct lull_budget lull_budget_decide(struct lull_budget budget,
                                      const struct lull_budget_sample *sample)
{
    if (sample->elapsed_ns == 0) {
        return budget;
    }
    update_averages(&budget, sample);
    double spare = estimate_spare_cpus(&budget, sample);
    double elapsed = (double)sample->elapsed_ns;
    double target_percent = TARGET_FRACTION * sample->share_percent;
    double ratio = target_percent / (100 - target_percent);
    double excess = (double)sample->worker_ns - ratio * (double)sample->application_ns;
    double earlier_excess = budget.excess_ns;
    bool shows_waiting = sample->stalled || (double)sample->waiting_ns > STARVED_CPUS * elapsed;
    budget.excess_ns =
        shows_waiting ? min(max(earlier_excess + excess, 0), AVERAGE_NS * sample->cpus) : 0;
    /* An awaited task may have started on a worker beyond the limit, and be paused there. */
    unsigned max_allowed = sample->limit + sample->blocked;
    if (spare >= round_up(sample->cpus, sample->limit) || sample->share_percent >= 100) {
        budget.credit_ns = 0;
        budget.allowed = max_allowed;
        budget.throttled = false;
        return budget;
    }

    double share = ratio * budget.application;
    double horizon = min(max(MIN_HORIZON_NS, HORIZON_SAMPLES * elapsed), MAX_HORIZON_NS);
    double max_credit_ns = max(max(share, spare) * horizon, MS);
    if (spare <= share && !budget.throttled) {
        /*
         * Detecting starvation took a few samples. Charge the workers for their excess in those
         * too.
         */
        budget.credit_ns = min(budget.credit_ns, -earlier_excess);
    }
    budget.throttled = spare <= share;
    /*
     * Earn at one rate or the other. Taking the larger of the two in each sample would add up to
     * more than either rate.
     */
    double earned = budget.throttled ? ratio * (double)sample->application_ns : spare * elapsed;
    budget.credit_ns = min(budget.credit_ns + earned - (double)sample->worker_ns, max_credit_ns);

    double wanted = (unsigned)spare;
    if (budget.credit_ns > 0 && budget.throttled) {
        /* A fair scheduler gives each runnable thread the same CPU time. */
        double fair = ratio * (budget.application + budget.waiting);
        wanted = max(wanted, CATCH_UP * fair * budget.credit_ns / max_credit_ns);
    } else if (budget.credit_ns > 0) {
        wanted = spare;
    }
    /* Blocked workers do not count: they use no CPU, and may be waiting for a paused one. */
    budget.allowed = round_up(wanted > 0 ? wanted + sample->blocked : 0, max_allowed);
    return budget;
}
