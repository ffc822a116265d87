/*
 * The `openmp` suite: what OpenMP and BLAS programs gain from `lull exec`, and how it compares with
 * the runtimes' own settings.
 */
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"
#include "suites/threaded.h"

#define MAX_RATIO_TO_BEST 1.1
#define MAX_OVERHEAD_RATIO 0.9
#define MIN_BOOSTING_SPEEDUP 50
#define MIN_NUMPY_SPEEDUP 8
#define MAX_IDLE_WORKER_PERCENT 10
#define MAX_ADDED_STARTUP_NS 500000

#define IDLE_GAP_NS (5 * BENCH_MS)
#define IDLE_TRIAL_NS (60 * BENCH_MS)
#define STARTUP_TRIAL_NS (50 * BENCH_MS)

#define PASSIVE "OMP_WAIT_POLICY=passive"

enum {
    DIGITS = 10,
    /* A trial of scikit-learn on stock libgomp can take half a minute in `twice`. */
    BOOSTING_TRIALS = 5,
    BOOSTING_STEPS = 3,
    NUMPY_STEPS = 60,
    HYBRID_STEPS = 40,
    HYBRID_THREADS = 2
};

static void run_ratio(struct bench_case *spec, const struct threaded_runtime *runtime,
                      const char *program, const char *against, double target)
{
    case_set_name(spec, "openmp/%s/%s/%s", runtime->name, spec->regime->name, program);
    case_add_figure(spec, (struct figure){"time", "time", "lull", against, .target = target});
    run_case(spec);
}

static void run_against_settings(const struct threaded_runtime *runtime,
                                 const struct regime *regime)
{
    for (const struct threaded_program *program = threaded_small_programs(runtime);
         program->name != NULL; program++) {
        if (!program->is_tuned)
            continue;
        struct bench_case spec = threaded_small_case(runtime, regime, program);
        threaded_add_setting(&spec, "active", "OMP_WAIT_POLICY=active");
        threaded_add_setting(&spec, "passive", PASSIVE);
        threaded_add_setting(&spec, "short spin", runtime->short_spin);
        run_ratio(&spec, runtime, program->name, "stock", MAX_RATIO_TO_BEST);
    }
}

static void run_overhead(const char *pattern)
{
    struct bench_case spec = threaded_small_case(&THREADED_LIBGOMP, &REGIME_FREE,
                                                 &(struct threaded_program){.pattern = pattern});
    run_ratio(&spec, &THREADED_LIBGOMP, pattern, "default", MAX_OVERHEAD_RATIO);
}

/* The parallel part is short, so nearly all of the workers' CPU time is spent waiting. */
static void run_idle_workers(const struct threaded_runtime *runtime)
{
    struct threaded_program program = {.pattern = "empty"};
    if (runtime->is_blas)
        program = threaded_small_programs(runtime)[0];
    program.gap_ns = IDLE_GAP_NS;
    struct bench_case spec = threaded_small_case(runtime, &REGIME_FREE, &program);
    spec.trial_ns = IDLE_TRIAL_NS;
    case_set_name(&spec, "openmp/%s/free/idle-workers", runtime->name);
    case_add_figure(&spec, (struct figure){"each worker's CPU", "worker_cpu", "lull",
                                           .target = MAX_IDLE_WORKER_PERCENT});
    run_case(&spec);
}

static void run_speedups(void)
{
    struct bench_case boosting =
        threaded_boosting_case(&THREADED_LIBGOMP, &REGIME_TWICE, DIGITS, BOOSTING_STEPS);
    boosting.max_trials = BOOSTING_TRIALS;
    run_ratio(&boosting, &THREADED_LIBGOMP, "sklearn", "default", 1.0 / MIN_BOOSTING_SPEEDUP);

    struct bench_case numpy = threaded_numpy_case(&REGIME_NOISY, NUMPY_STEPS);
    run_ratio(&numpy, &THREADED_OPENBLAS, "numpy", "default", 1.0 / MIN_NUMPY_SPEEDUP);
}

/* LAMMPS runs with a rank of two threads for each CPU. Its default settings are far from the best.
 */
static void run_hybrid(void)
{
    const struct {
        const char *name;
        const char *openmp;
        bool yields;
        enum binding binding;
        const char *description;
    } settings[] = {
        {"passive", PASSIVE, true, BIND_NONE, PASSIVE ", mpi_yield_when_idle"},
        {"short spin", THREADED_LIBGOMP.short_spin, true, BIND_NONE,
         "GOMP_SPINCOUNT=1000, mpi_yield_when_idle"},
        {"bound", PASSIVE, false, BIND_RANKS, PASSIVE ", each rank bound to a CPU, MPI spinning"},
    };
    struct bench_case spec = {.regime = &REGIME_CROWDED,
                              .participants = host_cpus(),
                              .min_cpus = 2,
                              .trial = trial_run_steps};
    bench_append(spec.load, sizeof spec.load, "steps=%d", HYBRID_STEPS);
    struct subject lull = peer_under_lull(peer_lammps_openmp(peer_open_mpi_default(false)), "");
    lull.name = "lull";
    lull.team = HYBRID_THREADS;
    lull.binding = BIND_NONE;
    case_add_subject(&spec, lull);

    char environments[BENCH_COUNT(settings)][PROTOCOL_LINE_BYTES] = {""};
    for (size_t i = 0; i < BENCH_COUNT(settings); i++) {
        struct subject stock = peer_lammps_openmp(peer_open_mpi(settings[i].yields));
        bench_append(environments[i], sizeof environments[i], "%s %s", settings[i].openmp,
                     stock.environment);
        stock.name = settings[i].name;
        stock.group = "stock";
        stock.environment = environments[i];
        stock.settings = settings[i].description;
        stock.team = HYBRID_THREADS;
        stock.binding = settings[i].binding;
        case_add_subject(&spec, stock);
    }
    run_ratio(&spec, &THREADED_LIBGOMP, "lammps-hybrid", "stock", MAX_RATIO_TO_BEST);
}

static bool run_startup_trial(const struct bench_case *spec, struct session *session,
                              json_t *metrics)
{
    if (!session_run(session, spec, "run", spec->trial_ns))
        return false;
    double preloaded = (double)session_aggregate(session, "preloaded").sum;
    trial_record(metrics, "time", preloaded);
    trial_record(metrics, "added", preloaded - (double)session_aggregate(session, "plain").sum);
    return true;
}

static void run_startup(void)
{
    run_case(&(struct bench_case){
        .name = "openmp/none/free/startup",
        .regime = &REGIME_FREE,
        .participants = 1,
        .trial = run_startup_trial,
        .trial_ns = STARTUP_TRIAL_NS,
        .subjects = {{"lull", "lull", "startup", .exec = ""}},
        .figures = {{"added by the preload", "added", "lull", .target = MAX_ADDED_STARTUP_NS}}});
}

void suite_openmp(void)
{
    for (size_t i = 0; i < THREADED_REGIME_COUNT; i++)
        run_against_settings(&THREADED_LIBGOMP, THREADED_REGIMES[i]);
    for (size_t i = 0; i < THREADED_REGIME_COUNT; i++)
        run_against_settings(&THREADED_LIBOMP, THREADED_REGIMES[i]);
    run_overhead("empty");
    run_overhead("barrier");
    run_idle_workers(&THREADED_LIBGOMP);
    run_idle_workers(&THREADED_LIBOMP);
    run_idle_workers(&THREADED_OPENBLAS);
    run_speedups();
    run_hybrid();
    run_startup();
}
