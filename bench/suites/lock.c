/* The `lock` suite: the mutex and the condition variable, against glibc, a spinlock and nsync. */
#include "harness/trial.h"
#include "suites/suites.h"

#include <inttypes.h>

#define MAX_TIMES_UNCONTENDED_GLIBC 1.0
#define MIN_TIMES_BEST_RATE 0.9
#define MAX_TIMES_NSYNC_WAIT 1.0
#define MAX_TIMES_BEST_QUEUE 1.1
#define MAX_TIMES_FREE_GLIBC_QUEUE 0.3

enum {
    CALIBRATION_STEPS = 200000,
    CALIBRATION_RUNS = 10,
    /* The longest wait needs many time slices to show. */
    LONGEST_TRIAL_MS = 200
};

static const struct regime *const REGIMES[] = {&REGIME_FREE,          &REGIME_SHARED,
                                               &REGIME_ONE_NEIGHBOUR, &REGIME_NOISY,
                                               &REGIME_CROWDED,       &REGIME_CROWDED_NOISY};

static const struct section {
    const char *name;
    uint64_t ns;
} SECTIONS[] = {{"20ns", 20}, {"300ns", 300}, {"5us", 5 * BENCH_US}, {"100us", 100 * BENCH_US}};

/* Converts a time to steps of bench_work() on this machine. */
static uint64_t steps_in(uint64_t ns)
{
    static uint64_t fastest_ns;
    for (unsigned run = fastest_ns == 0 ? 0 : CALIBRATION_RUNS; run < CALIBRATION_RUNS; run++) {
        uint64_t start = bench_now();
        bench_work(CALIBRATION_STEPS);
        uint64_t elapsed = bench_now() - start + 1;
        fastest_ns = run == 0 || elapsed < fastest_ns ? elapsed : fastest_ns;
    }
    return ns * CALIBRATION_STEPS / fastest_ns;
}

static bool time_operations(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "mean", spec->trial_ns))
        return false;
    uint64_t operations = session_aggregate(session, "operations").sum;
    struct aggregate produced = session_aggregate(session, "produced");
    if (produced.count != 0 && produced.sum != operations) {
        session->failure = "its consumers did not receive what was produced";
        return false;
    }
    /* A producer that only ran after the trial's end has made no item. */
    double time = trial_wall_ns(session) / (double)(operations != 0 ? operations : 1);
    trial_record(metrics, "time", time);
    trial_record(metrics, "rate", BENCH_SECOND / time);
    trial_record_cpu(session, metrics);
    return true;
}

static bool time_longest_wait(const struct bench_case *spec, struct session *session,
                              json_t *metrics)
{
    if (!session_run(session, spec, "longest", spec->trial_ns))
        return false;
    trial_record(metrics, "longest", (double)session_aggregate(session, "longest").max);
    trial_record(metrics, "time",
                 trial_wall_ns(session) / (double)session_aggregate(session, "operations").sum);
    return true;
}

static struct bench_case lock_case(const struct regime *regime)
{
    return (struct bench_case){
        .regime = regime,
        .participants = regime_group_size(regime),
        .trial = regime->is_idle ? NULL : time_operations,
        .keeps_subjects = true,
        .subjects = {{"lull", "lull", .arguments = "kind=lull-lock"},
                     {"glibc", "peer", .arguments = "kind=glibc-lock"},
                     {"glibc adaptive", "peer", .arguments = "kind=glibc-lock adaptive=1"},
                     {"nsync", "peer", .program = "nsync"},
                     /* A spinning waiter is no rival when idle, as in the other suites. */
                     {regime->is_idle ? NULL : "spinlock", "peer", .arguments = "kind=spinlock"}}};
}

static void set_load(struct bench_case *spec, const char *family, const struct section *section,
                     bool is_tight)
{
    case_set_name(spec, "lock/%s/%s%s", family, section->name, is_tight ? "/tight" : "");
    uint64_t steps = steps_in(section->ns);
    bench_append(spec->load, sizeof spec->load, "inside=%" PRIu64 " outside=%" PRIu64, steps,
                 is_tight ? 0 : steps);
}

static void run_uncontended(void)
{
    struct bench_case spec = lock_case(&REGIME_SHARED);
    case_set_name(&spec, "lock/uncontended");
    spec.active = 1;
    case_add_figure(&spec, (struct figure){"a lock and unlock, to glibc's", "time", "lull", "glibc",
                                           .target = MAX_TIMES_UNCONTENDED_GLIBC});
    run_case(&spec);
}

static void run_throughput(const struct regime *regime, const struct section *section,
                           bool is_tight)
{
    struct bench_case spec = lock_case(regime);
    set_load(&spec, regime->name, section, is_tight);
    case_add_figure(&spec, (struct figure){"throughput, to the best peer's", "rate", "lull", "peer",
                                           .target = MIN_TIMES_BEST_RATE});
    run_case(&spec);
}

static void run_longest_wait(const struct section *section, bool is_tight)
{
    struct bench_case spec = lock_case(&REGIME_CROWDED);
    set_load(&spec, "longest", section, is_tight);
    spec.trial = time_longest_wait;
    spec.trial_ns = LONGEST_TRIAL_MS * BENCH_MS;
    case_add_figure(&spec, (struct figure){"the longest wait, to nsync's", "longest", "lull",
                                           "nsync", .target = MAX_TIMES_NSYNC_WAIT});
    run_case(&spec);
}

static void run_queue(const struct regime *regime, unsigned capacity)
{
    struct bench_case spec = lock_case(regime);
    case_set_name(&spec, "lock/cond/%s/%u", regime->name, capacity);
    bench_append(spec.load, sizeof spec.load, "capacity=%u", capacity);
    case_add_figure(&spec, (struct figure){"an item, to the best peer's", "time", "lull", "peer",
                                           .target = MAX_TIMES_BEST_QUEUE});
    if (regime == &REGIME_FREE)
        case_add_figure(&spec, (struct figure){"to glibc's", "time", "lull", "glibc",
                                               .target = MAX_TIMES_FREE_GLIBC_QUEUE});
    run_case(&spec);
}

void suite_lock(void)
{
    run_uncontended();
    for (size_t i = 0; i < BENCH_COUNT(REGIMES); i++) {
        for (size_t j = 0; j < 2 * BENCH_COUNT(SECTIONS); j++)
            run_throughput(REGIMES[i], &SECTIONS[j / 2], j % 2 != 0);
        run_queue(REGIMES[i], 1);
        run_queue(REGIMES[i], 64);
    }
    run_queue(&REGIME_IDLE, 1);
    for (size_t j = 0; j < 2 * BENCH_COUNT(SECTIONS); j++)
        run_longest_wait(&SECTIONS[j / 2], j % 2 != 0);
}
