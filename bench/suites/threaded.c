/* The small OpenMP and BLAS programs, and how each regime runs a program that has a team. */
#include "suites/threaded.h"

#include "harness/host.h"
#include "harness/trial.h"
#include "suites/peers.h"

/* Trials are short, since there are hundreds of cases. A contended one spans several time slices.
 */
#define QUIET_TRIAL_NS (12 * BENCH_MS)
#define CONTENDED_TRIAL_NS (30 * BENCH_MS)

enum {
    /* The places of the two subjects that every case has. */
    SUBJECT_LULL,
    SUBJECT_DEFAULT
};

const struct regime *const THREADED_REGIMES[THREADED_REGIME_COUNT] = {
    &REGIME_FREE,  &REGIME_ONE_NEIGHBOUR, &REGIME_NOISY,
    &REGIME_TWICE, &REGIME_CROWDED,       &REGIME_CROWDED_NOISY};

const struct threaded_runtime THREADED_LIBGOMP = {"libgomp", "small-libgomp", "boosting-libgomp",
                                                  "GOMP_SPINCOUNT=1000", false};
/* libomp 14 counts this time in whole milliseconds, so it has no shorter spin. */
const struct threaded_runtime THREADED_LIBOMP = {"libomp", "small-libomp", "boosting-libomp",
                                                 "KMP_BLOCKTIME=1", false};
const struct threaded_runtime THREADED_OPENBLAS = {"openblas", "small-openblas", .is_blas = true};

static const struct threaded_program OPENMP_PROGRAMS[] = {
    {"empty", "empty", .work_ns = 0},
    {"barrier", "barrier", .work_ns = 0},
    {"loop-2us", "loop", 2 * BENCH_US, .is_tuned = true},
    {"loop-50us", "loop", 50 * BENCH_US, .is_tuned = true},
    {"loop-1ms", "loop", BENCH_MS, .is_tuned = true},
    {"loop-10ms", "loop", 10 * BENCH_MS, .is_tuned = false},
    {"imbalance", "imbalance", 200 * BENCH_US, .is_tuned = true},
    {"gap-500us", "loop", 50 * BENCH_US, 500 * BENCH_US, .is_tuned = true},
    {"gap-5ms", "loop", 50 * BENCH_US, 5 * BENCH_MS, .is_tuned = false},
    {"locks", "locks", 2 * BENCH_US, .is_tuned = true},
    {"tasks", "tasks", 10 * BENCH_US, .is_tuned = true},
    {0},
};

/* OpenBLAS can multiply matrices of up to 100 rows on one thread, so these are larger. */
static const struct threaded_program BLAS_PROGRAMS[] = {
    {"dgemm-112", "dgemm", .size = 112},
    {"dgemm-256", "dgemm", .size = 256},
    {"alternating", "alternating", .size = 128},
    {0},
};

const struct threaded_program *threaded_small_programs(const struct threaded_runtime *runtime)
{
    return runtime->is_blas ? BLAS_PROGRAMS : OPENMP_PROGRAMS;
}

/* Returns a case in which `stock` runs with and without lull, sized for the regime. */
static struct bench_case make_case(const struct threaded_runtime *runtime,
                                   const struct regime *regime, struct subject stock)
{
    struct bench_case spec = {.regime = regime, .participants = 1, .min_cpus = 2};
    stock.name = "default";
    stock.group = "stock";
    stock.settings = NULL;
    stock.binding = BIND_NONE;
    stock.team = host_cpus();
    if (regime == &REGIME_TWICE)
        spec.participants = 2;
    else if (regime->placement == ANY_CPU && runtime->is_blas)
        spec.participants = REGIME_CROWDED_PARTICIPANTS_PER_CPU;
    else if (regime->placement == ANY_CPU)
        stock.team *= REGIME_CROWDED_PARTICIPANTS_PER_CPU;
    spec.subjects[SUBJECT_DEFAULT] = stock;
    stock.name = "lull";
    stock.group = "lull";
    stock.exec = "";
    spec.subjects[SUBJECT_LULL] = stock;
    return spec;
}

static struct subject copies_of(const char *program)
{
    return (struct subject){.program = program, .launch = LAUNCH_COPIES};
}

static bool run_small_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!trial_run_busy(spec, session, spec->trial_ns, metrics))
        return false;
    double workers_ns = (double)session_aggregate(session, "cpu").sum -
                        (double)session_aggregate(session, "main_cpu").sum;
    unsigned workers = session->participant_count * (session->subject.team - 1);
    trial_record(metrics, "worker_cpu", 100 * workers_ns / workers / trial_wall_ns(session));
    return trial_check_state(spec, session);
}

struct bench_case threaded_small_case(const struct threaded_runtime *runtime,
                                      const struct regime *regime,
                                      const struct threaded_program *program)
{
    struct bench_case spec = make_case(runtime, regime, copies_of(runtime->small_peer));
    spec.trial = run_small_trial;
    spec.trial_ns = regime == &REGIME_FREE ? QUIET_TRIAL_NS : CONTENDED_TRIAL_NS;
    spec.keeps_subjects = true;
    uint64_t work_ns = program->work_ns * host_cpus() / spec.subjects[SUBJECT_DEFAULT].team;
    bench_append(spec.load, sizeof spec.load, "pattern=%s work=%u gap=%u size=%u", program->pattern,
                 (unsigned)work_ns, (unsigned)program->gap_ns, program->size);
    return spec;
}

static struct bench_case make_whole_case(const struct threaded_runtime *runtime,
                                         const struct regime *regime, struct subject stock,
                                         unsigned steps)
{
    struct bench_case spec = make_case(runtime, regime, stock);
    spec.trial = trial_run_steps;
    bench_append(spec.load, sizeof spec.load, "steps=%u", steps);
    return spec;
}

struct bench_case threaded_boosting_case(const struct threaded_runtime *runtime,
                                         const struct regime *regime, unsigned classes,
                                         unsigned steps)
{
    struct bench_case spec =
        make_whole_case(runtime, regime, copies_of(runtime->boosting_peer), steps);
    bench_append(spec.load, sizeof spec.load, " classes=%u", classes);
    return spec;
}

struct bench_case threaded_numpy_case(const struct regime *regime, unsigned steps)
{
    return make_whole_case(&THREADED_OPENBLAS, regime, copies_of("numpy-products"), steps);
}

struct bench_case threaded_lammps_case(const struct regime *regime, unsigned steps)
{
    struct subject stock = peer_lammps_openmp(peer_open_mpi_default(false));
    stock.arguments = "copies=1";
    return make_whole_case(&THREADED_LIBGOMP, regime, stock, steps);
}

void threaded_add_setting(struct bench_case *spec, const char *name, const char *environment)
{
    struct subject subject = spec->subjects[SUBJECT_DEFAULT];
    subject.name = name;
    subject.environment = environment;
    subject.settings = environment;
    case_add_subject(spec, subject);
}
