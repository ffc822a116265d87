/* Each MPI library under `lull exec`, against the same library without it. */
#include "harness/host.h"
#include "harness/metric.h"
#include "harness/trial.h"
#include "suites/lammps.h"
#include "suites/peers.h"
#include "suites/quota.h"
#include "suites/regret.h"
#include "suites/suites.h"

#define MOST_FREE_TIME 1.1
#define LEAST_FREE_RATE 0.9
#define MOST_REGRET 1.5
/* Where MPICH has no good setting, it is held to this many times Open MPI's best. */
#define MOST_REGRET_ABROAD 3.0
#define MOST_PERCENT_BLOCKED_1S 3.0
#define MOST_PERCENT_BLOCKED_10S 0.5
#define LEAST_PERCENT_OVERLAP 80.0

enum {
    /* A blocked rank waits in a receive, a barrier and a broadcast, one in each turn. */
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

static void add(struct bench_case *description, struct subject subject, const char *kind)
{
    subject.arguments = kind;
    case_add_subject(description, subject);
}

static void add_under_lull(struct bench_case *description, const char *kind)
{
    add(description, peer_under_lull(open_mpi(peer_open_mpi(false)), ""), kind);
    add(description, peer_under_lull(peer_mpich(false), ""), kind);
}

static void add_figures(struct bench_case *description, const char *metric, double target,
                        double quantile)
{
    case_add_figure(description,
                    (struct figure){"Open MPI", metric, OPEN_MPI_LULL, NULL, target, quantile});
    case_add_figure(description,
                    (struct figure){"MPICH", metric, MPICH_LULL, NULL, target, quantile});
}

static void compare(const char *name, const struct regime *regime, const char *kind,
                    const char *load, const char *metric)
{
    bool is_free = regime == &REGIME_FREE;
    struct bench_case description = {
        .regime = regime,
        .parties = regime->placement == ANY_CPU ? REGIME_PARTIES_A_CROWDED_CPU * host_cpus() : 2};
    case_name(&description, "mpi/%s/%s", name, regime->name);
    words_append(description.load, sizeof description.load, "%s", load);
    add_under_lull(&description, kind);
    add(&description, open_mpi(peer_open_mpi(false)), kind);
    if (!is_free) {
        struct subject yielding = open_mpi(peer_open_mpi(true));
        yielding.name = "Open MPI, yielding";
        add(&description, yielding, kind);
    }
    add(&description, peer_mpich(false), kind);

    double free_target = metric_find(metric).more_is_better ? LEAST_FREE_RATE : MOST_FREE_TIME;
    add_figures(&description, metric, is_free ? free_target : MOST_REGRET, 0);
    description.figures[0].against = OPEN_MPI_STOCK;
    description.figures[1].against = "MPICH";
    if (regime->placement != CPU_EACH) {
        description.figures[1].against = OPEN_MPI_STOCK;
        description.figures[1].target = MOST_REGRET_ABROAD;
    }
    if (regime->is_idle) {
        /* Stock wakes faster only by using a whole CPU, so this shows what any sleeper pays. */
        case_add_subject(&description, regret_baseline(WAITING_JOB, POLICY_FUTEX));
        case_add_figure(&description, (struct figure){"Open MPI against a sleeper", metric,
                                                      OPEN_MPI_LULL, .against = "futex"});
        case_add_figure(&description, (struct figure){"MPICH against a sleeper", metric, MPICH_LULL,
                                                      .against = "futex"});
    }
    case_run(&description);
}

static bool play_blocked(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    return turn_idle(owner, session, owner->turn_ns, metrics);
}

static void run_blocked(unsigned seconds, unsigned most_turns, double target)
{
    struct bench_case description = {.regime = &REGIME_FREE,
                                     .parties = 2,
                                     .turn = play_blocked,
                                     .turn_ns = seconds * BENCH_SECOND,
                                     .most_turns = most_turns};
    case_name(&description, "mpi/blocked/%us", seconds);
    /* A quick run halves every turn, but the target holds for this length. */
    if (case_is_quick())
        description.turn_ns *= 2;
    add_under_lull(&description, "kind=blocked");
    /* The turns block in different calls, so the worst one counts. */
    add_figures(&description, "cpu", target, 1);
    case_run(&description);
}

static void run_quota(const char *name, struct subject stock)
{
    struct bench_case description = {.regime = &REGIME_QUOTA,
                                     .subjects = {peer_under_lull(stock, "")}};
    case_name(&description, "mpi/quota/%s", name);
    quota_run(&description);
}

static bool play_overlap(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (!session_play(session, owner, "overlap", 0))
        return false;
    double whole = (double)session_tally(session, "whole").most;
    turn_record(metrics, "starting", 100 * (double)session_tally(session, "starting").most / whole);
    turn_record(metrics, "overlap",
                100 * (1 - (double)session_tally(session, "exposed").most / whole));
    return true;
}

static void run_overlap(const char *name, const char *load)
{
    struct bench_case description = {.regime = &REGIME_FREE, .parties = 2, .turn = play_overlap};
    case_name(&description, "mpi/async/%s", name);
    words_append(description.load, sizeof description.load, "%s", load);
    const struct subject stock[] = {open_mpi(peer_open_mpi_tcp()), peer_mpich(true)};
    for (size_t i = 0; i < BENCH_COUNT(stock); i++) {
        add(&description, peer_under_lull(stock[i], "--async"), "kind=overlap");
        add(&description, stock[i], "kind=overlap");
    }
    add_figures(&description, "overlap", LEAST_PERCENT_OVERLAP, 0);
    case_run(&description);
}

void suite_mpi(void)
{
    static const struct regime *const regimes[] = {&REGIME_FREE,          &REGIME_SHARED,
                                                   &REGIME_NOISY,         &REGIME_CROWDED,
                                                   &REGIME_CROWDED_NOISY, &REGIME_IDLE};
    for (size_t i = 0; i < BENCH_COUNT(regimes); i++)
        compare("latency", regimes[i], NULL, "size=8", "time");
    for (size_t i = 0; i < BENCH_COUNT(regimes); i++)
        compare("allreduce", regimes[i], "kind=collectives", "", "time");
    compare("rate", &REGIME_FREE, NULL, "size=8 window=64", "rate");
    compare("bandwidth/64KiB", &REGIME_FREE, NULL, "size=65536 window=64", "bandwidth");
    compare("bandwidth/4MiB", &REGIME_FREE, NULL, "size=4194304 window=8", "bandwidth");
    compare("bandwidth/strided", &REGIME_FREE, "kind=strided", "", "time");
    run_blocked(1, 0, MOST_PERCENT_BLOCKED_1S);
    run_blocked(10, BLOCKING_CALLS, MOST_PERCENT_BLOCKED_10S);
    run_quota("openmpi", open_mpi(peer_open_mpi(false)));
    run_quota("mpich", peer_mpich(false));
    run_overlap("transfer", "");
    run_overlap("iallreduce", "reduce=1");
    /* MPICH copies the input inside the call that starts it, unless it is in place. */
    run_overlap("iallreduce-in-place", "reduce=1 in-place=1");
    lammps_run_cases();
}
