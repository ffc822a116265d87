/* The `mpi` suite: each MPI library under `lull exec`, against the same library without it. */
#include "harness/metric.h"
#include "harness/trial.h"
#include "suites/lammps.h"
#include "suites/peers.h"
#include "suites/quota.h"
#include "suites/regret.h"
#include "suites/suites.h"

#define MAX_FREE_TIME 1.1
#define MIN_FREE_RATE 0.9
#define MAX_REGRET 1.5
/*
 * On shared CPUs no setting of MPICH's works well, so it is compared with Open MPI's best instead.
 */
#define MAX_MPICH_TIMES_OPEN_MPI 3.0
#define MAX_PERCENT_BLOCKED_1S 3.0
#define MAX_PERCENT_BLOCKED_10S 0.5
#define MIN_PERCENT_OVERLAP 80.0

enum {
    /* A blocked rank waits in a receive, a barrier and a broadcast, in successive trials. */
    BLOCKING_CALLS = 3
};

static const char OPEN_MPI_LULL[] = "Open MPI, lull";
static const char MPICH_LULL[] = "MPICH, lull";
static const char OPEN_MPI_STOCK[] = "stock Open MPI";

static struct subject open_mpi(struct subject subject)
{
    subject.program = "mpi-openmpi";
    subject.group = OPEN_MPI_STOCK;
    return subject;
}

static void add(struct bench_case *spec, struct subject subject, const char *kind)
{
    subject.arguments = kind;
    case_add_subject(spec, subject);
}

static void add_under_lull(struct bench_case *spec, const char *kind)
{
    add(spec, peer_under_lull(open_mpi(peer_open_mpi(false)), ""), kind);
    add(spec, peer_under_lull(peer_mpich(false), ""), kind);
}

static void add_figures(struct bench_case *spec, const char *metric, double target, double quantile)
{
    case_add_figure(spec,
                    (struct figure){"Open MPI", metric, OPEN_MPI_LULL, NULL, target, quantile});
    case_add_figure(spec, (struct figure){"MPICH", metric, MPICH_LULL, NULL, target, quantile});
}

static void compare(const char *name, const struct regime *regime, const char *kind,
                    const char *load, const char *metric)
{
    bool is_free = regime == &REGIME_FREE;
    struct bench_case spec = {.regime = regime, .participants = regime_paired_size(regime)};
    case_set_name(&spec, "mpi/%s/%s", name, regime->name);
    bench_append(spec.load, sizeof spec.load, "%s", load);
    add_under_lull(&spec, kind);
    add(&spec, open_mpi(peer_open_mpi(false)), kind);
    if (!is_free) {
        struct subject yielding = open_mpi(peer_open_mpi(true));
        yielding.name = "Open MPI, yielding";
        add(&spec, yielding, kind);
    }
    add(&spec, peer_mpich(false), kind);

    double free_target = metric_find(metric).more_is_better ? MIN_FREE_RATE : MAX_FREE_TIME;
    add_figures(&spec, metric, is_free ? free_target : MAX_REGRET, 0);
    spec.figures[0].against = OPEN_MPI_STOCK;
    spec.figures[1].against = "MPICH";
    if (regime->placement != CPU_EACH) {
        spec.figures[1].against = OPEN_MPI_STOCK;
        spec.figures[1].target = MAX_MPICH_TIMES_OPEN_MPI;
    }
    if (regime->is_idle) {
        /*
         * Stock MPI wakes faster only by spinning. A futex shows the latency of any waiter that
         * sleeps.
         */
        case_add_subject(&spec, regret_baseline(PRIMITIVE_JOB, POLICY_FUTEX));
        case_add_figure(&spec, (struct figure){"Open MPI against a sleeper", metric, OPEN_MPI_LULL,
                                               .against = "futex"});
        case_add_figure(&spec, (struct figure){"MPICH against a sleeper", metric, MPICH_LULL,
                                               .against = "futex"});
    }
    run_case(&spec);
}

static bool run_blocked_trial(const struct bench_case *spec, struct session *session,
                              json_t *metrics)
{
    return trial_run_idle(spec, session, spec->trial_ns, metrics);
}

static void run_blocked(unsigned seconds, unsigned max_trials, double target)
{
    struct bench_case spec = {.regime = &REGIME_FREE,
                              .participants = 2,
                              .trial = run_blocked_trial,
                              .trial_ns = seconds * BENCH_SECOND,
                              .max_trials = max_trials};
    case_set_name(&spec, "mpi/blocked/%us", seconds);
    /* A quick run halves every trial, but the target applies to the full length. */
    if (run_is_quick())
        spec.trial_ns *= 2;
    add_under_lull(&spec, "kind=blocked");
    /* The trials block in different calls, so the figure is the worst of them. */
    add_figures(&spec, "cpu", target, 1);
    run_case(&spec);
}

static void run_quota(const char *name, struct subject stock)
{
    struct bench_case spec = {.regime = &REGIME_QUOTA, .subjects = {peer_under_lull(stock, "")}};
    case_set_name(&spec, "mpi/quota/%s", name);
    quota_run(&spec);
}

static bool run_overlap_trial(const struct bench_case *spec, struct session *session,
                              json_t *metrics)
{
    if (!session_run(session, spec, "overlap", 0))
        return false;
    double whole = (double)session_aggregate(session, "whole").max;
    trial_record(metrics, "starting",
                 100 * (double)session_aggregate(session, "starting").max / whole);
    trial_record(metrics, "overlap",
                 100 * (1 - (double)session_aggregate(session, "exposed").max / whole));
    return true;
}

static void run_overlap(const char *name, const char *load)
{
    struct bench_case spec = {
        .regime = &REGIME_FREE, .participants = 2, .trial = run_overlap_trial};
    case_set_name(&spec, "mpi/async/%s", name);
    bench_append(spec.load, sizeof spec.load, "%s", load);
    const struct subject stock[] = {open_mpi(peer_open_mpi_tcp()), peer_mpich(true)};
    for (size_t i = 0; i < BENCH_COUNT(stock); i++) {
        add(&spec, peer_under_lull(stock[i], "--async"), "kind=overlap");
        add(&spec, stock[i], "kind=overlap");
    }
    add_figures(&spec, "overlap", MIN_PERCENT_OVERLAP, 0);
    run_case(&spec);
}

void suite_mpi(void)
{
    for (size_t i = 0; i < BENCH_COUNT(REGIMES_STANDARD); i++)
        compare("latency", REGIMES_STANDARD[i], NULL, "size=8", "time");
    for (size_t i = 0; i < BENCH_COUNT(REGIMES_STANDARD); i++)
        compare("allreduce", REGIMES_STANDARD[i], "kind=collectives", "", "time");
    compare("rate", &REGIME_FREE, NULL, "size=8 window=64", "rate");
    compare("bandwidth/64KiB", &REGIME_FREE, NULL, "size=65536 window=64", "bandwidth");
    compare("bandwidth/4MiB", &REGIME_FREE, NULL, "size=4194304 window=8", "bandwidth");
    compare("bandwidth/strided", &REGIME_FREE, "kind=strided", "", "time");
    run_blocked(1, 0, MAX_PERCENT_BLOCKED_1S);
    run_blocked(10, BLOCKING_CALLS, MAX_PERCENT_BLOCKED_10S);
    run_quota("openmpi", open_mpi(peer_open_mpi(false)));
    run_quota("mpich", peer_mpich(false));
    run_overlap("transfer", "");
    run_overlap("iallreduce", "reduce=1");
    /* MPICH copies the input inside the call that starts it, unless it is in place. */
    run_overlap("iallreduce-in-place", "reduce=1 in-place=1");
    lammps_run_cases();
}
