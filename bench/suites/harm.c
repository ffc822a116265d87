/*
 * The `harm` suite: MPI programs under `lull exec` against the same programs without it, with MPI
 * on its default settings. harm_threads.c has the cases for OpenMP and BLAS.
 */
#include "harness/trial.h"
#include "suites/harm_threads.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MAX_SMALL_HARM 1.2
#define MAX_WHOLE_HARM 1.05

/*
 * Trials are short, since there are hundreds of cases. A contended one spans a dozen time slices.
 */
#define QUIET_TRIAL_NS (25 * BENCH_MS)
#define CONTENDED_TRIAL_NS (50 * BENCH_MS)

enum {
    /*
     * Steps are cut in `crowded-noisy`, where stock Open MPI loses a time slice on every message.
     */
    FEWER_STEPS_FACTOR = 20,
    /*
     * The limit for a program that runs from start to end in each trial, which takes many seconds
     * on crowded CPUs.
     */
    FEWER_TRIALS = 3
};

struct configuration {
    bool is_mpich;
    enum binding binding;
    const struct regime *regime;
};

/* Adds `stock`, the same subject under lull, and their ratio to the case, and then runs it. */
static void compare(struct bench_case *spec, const struct configuration *configuration,
                    const char *program, struct subject stock, double target)
{
    stock.binding = configuration->binding;
    struct subject under_lull = peer_under_lull(stock, "");
    spec->regime = configuration->regime;
    spec->participants = regime_group_size(configuration->regime);
    case_set_name(spec, "harm/%s/%s/%s/%s", configuration->is_mpich ? "mpich" : "openmpi",
                  configuration->binding == BIND_RANKS ? "bound" : "unbound",
                  configuration->regime->name, program);
    case_add_subject(spec, under_lull);
    case_add_subject(spec, stock);
    case_add_figure(spec,
                    (struct figure){"harm", "time", under_lull.name, stock.name, .target = target});
    run_case(spec);
}

static bool run_small_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    /*
     * One untimed round opens the pattern's window, file or spawned process, and its connections.
     */
    if (spec->trial_number == 0 && !session_run(session, spec, "run", 0))
        return false;
    if (!session_run(session, spec, "run", spec->trial_ns))
        return false;
    trial_record(metrics, "time",
                 trial_wall_ns(session) / (double)session_aggregate(session, "rounds").sum);
    trial_record_cpu(session, metrics);
    return true;
}

/* Consecutive programs with the same `needs` run in the same processes. */
static const struct small_program {
    const char *name;
    const char *load;
    enum {
        NEEDS_NOTHING,
        NEEDS_OVER_TWO_RANKS,
        NEEDS_THREADS,
        NEEDS_SPAWN
    } needs;
} SMALL_PROGRAMS[] = {
    {"small-ring", "pattern=ring", NEEDS_NOTHING},
    {"small-halo", "pattern=halo work=20000", NEEDS_NOTHING},
    {"small-allreduce", "pattern=allreduce", NEEDS_NOTHING},
    {"small-iprobe-10ns", "pattern=iprobe work=10", NEEDS_NOTHING},
    {"small-iprobe-1us", "pattern=iprobe work=1000", NEEDS_NOTHING},
    {"small-iprobe-10us", "pattern=iprobe work=10000", NEEDS_NOTHING},
    {"small-test-10ns", "pattern=test work=10", NEEDS_NOTHING},
    {"small-test-1us", "pattern=test work=1000", NEEDS_NOTHING},
    {"small-test-10us", "pattern=test work=10000", NEEDS_NOTHING},
    {"small-test-loop", "pattern=test-loop", NEEDS_NOTHING},
    {"small-stealing", "pattern=stealing work=10000", NEEDS_NOTHING},
    {"small-master", "pattern=master work=100000", NEEDS_NOTHING},
    {"small-passive-target", "pattern=passive-target work=100000", NEEDS_NOTHING},
    {"small-window-fetch", "pattern=window-fetch", NEEDS_NOTHING},
    {"small-window-sync", "pattern=window-sync", NEEDS_NOTHING},
    {"small-file", "pattern=file work=20000", NEEDS_NOTHING},
    {"small-imbalance-10us", "pattern=imbalance work=10000", NEEDS_NOTHING},
    {"small-imbalance-100us", "pattern=imbalance work=100000", NEEDS_NOTHING},
    {"small-imbalance-1ms", "pattern=imbalance work=1000000", NEEDS_NOTHING},
    {"small-imbalance-10ms", "pattern=imbalance work=10000000", NEEDS_NOTHING},
    {"small-imbalance-100ms", "pattern=imbalance work=100000000", NEEDS_NOTHING},
    {"small-pair-compute", "pattern=pair-compute", NEEDS_OVER_TWO_RANKS},
    {"small-pair-block", "pattern=pair-block", NEEDS_OVER_TWO_RANKS},
    {"small-threads", "pattern=threads", NEEDS_THREADS},
    {"small-listener", "pattern=listener", NEEDS_THREADS},
    {"small-spawn", "pattern=spawn work=200000", NEEDS_SPAWN},
};

static void run_small(const struct configuration *configuration,
                      const struct small_program *program)
{
    unsigned ranks = regime_group_size(configuration->regime);
    /* MPICH cannot spawn over UCX, which is how Debian builds it. */
    if ((program->needs == NEEDS_SPAWN && configuration->is_mpich) ||
        (program->needs == NEEDS_OVER_TWO_RANKS && ranks == 2))
        return;
    struct subject stock = configuration->is_mpich
                               ? peer_mpich(false)
                               : peer_open_mpi_default(program->needs == NEEDS_SPAWN);
    stock.program = configuration->is_mpich ? "small-mpich" : "small-openmpi";
    if (program->needs == NEEDS_THREADS)
        stock.arguments = "threads=1";
    if (program->needs == NEEDS_SPAWN)
        stock.participants = ranks - 1;
    struct bench_case spec = {
        .trial = run_small_trial,
        .trial_ns = configuration->regime == &REGIME_FREE ? QUIET_TRIAL_NS : CONTENDED_TRIAL_NS,
        .keeps_subjects = true};
    bench_append(spec.load, sizeof spec.load, "%s", program->load);
    compare(&spec, configuration, program->name, stock, MAX_SMALL_HARM);
}

static const struct whole_program {
    const char *name;
    const char *peer;
    const char *arguments;
    /*
     * Enough steps for 100 to 200 ms, or 0 for a program that runs from start to end in each trial.
     */
    unsigned steps;
} WHOLE_PROGRAMS[] = {
    {"whole-lammps-melt", "lammps", "input=melt", 140},
    {"whole-lammps-crack", "lammps", "input=crack", 400},
    {"whole-lammps-peptide", "lammps", "input=peptide", 20},
    {"whole-mpi4py", "kmeans", NULL, 60},
    {"whole-espresso", "espresso", NULL, 0},
};

static void run_whole(const struct configuration *configuration,
                      const struct whole_program *program)
{
    struct subject stock = peer_open_mpi_default(false);
    char environment[PROTOCOL_LINE_BYTES] = "OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 ";
    bench_append(environment, sizeof environment, "%s", stock.environment);
    stock.environment = environment;
    stock.program = program->peer;
    stock.arguments = program->arguments;
    struct bench_case spec = {.trial = trial_run_steps};
    bool loses_slices = configuration->regime == &REGIME_CROWDED_NOISY;
    if (program->steps != 0) {
        bench_append(spec.load, sizeof spec.load, "steps=%u",
                     program->steps / (loses_slices ? FEWER_STEPS_FACTOR : 1));
    } else {
        stock.participants = 1;
        stock.inner_ranks = regime_group_size(configuration->regime);
        spec.max_trials = configuration->regime->placement == ANY_CPU ? FEWER_TRIALS : 0;
    }
    compare(&spec, configuration, program->name, stock, MAX_WHOLE_HARM);
}

static void run_programs(const struct configuration *configuration)
{
    for (size_t i = 0; i < BENCH_COUNT(SMALL_PROGRAMS); i++)
        run_small(configuration, &SMALL_PROGRAMS[i]);
    /* Debian builds the applications for Open MPI alone. */
    for (size_t i = 0; !configuration->is_mpich && i < BENCH_COUNT(WHOLE_PROGRAMS); i++)
        run_whole(configuration, &WHOLE_PROGRAMS[i]);
}

void suite_harm(void)
{
    static const struct regime *const REGIMES[] = {
        &REGIME_FREE, &REGIME_ONE_NEIGHBOUR, &REGIME_NOISY, &REGIME_CROWDED, &REGIME_CROWDED_NOISY};
    for (int is_mpich = 0; is_mpich <= 1; is_mpich++) {
        for (enum binding binding = BIND_RANKS; binding <= BIND_NONE; binding++) {
            for (size_t i = 0; i < BENCH_COUNT(REGIMES); i++)
                run_programs(&(struct configuration){is_mpich, binding, REGIMES[i]});
        }
    }
    harm_threads_run_cases();
}
