/* Programs under `lull exec` against themselves without it, with MPI on its default settings. */
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MOST_SMALL_HARM 1.2
#define MOST_WHOLE_HARM 1.05

/* Short enough for hundreds of cases, yet a dozen time slices where the scheduler takes part. */
#define QUIET_TURN_NS (25 * BENCH_MS)
#define CONTENDED_TURN_NS (50 * BENCH_MS)

enum {
    /* For `crowded-noisy`, where stock Open MPI loses a time slice on every message. */
    FEWER_STEPS_FACTOR = 20,
    /* For a program that is run from start to end on crowded CPUs, which takes many seconds. */
    FEWER_TURNS = 3
};

struct configuration {
    bool is_mpich;
    enum binding binding;
    const struct regime *regime;
};

static bool is_crowded(const struct regime *regime)
{
    return regime->placement == ANY_CPU;
}

static unsigned count_ranks(const struct regime *regime)
{
    if (is_crowded(regime))
        return REGIME_PARTIES_A_CROWDED_CPU * host_cpus();
    return host_cpus() > 2 ? host_cpus() : 2;
}

/* Completes the case with `stock`, the same under lull and their ratio, and runs it. */
static void compare(struct bench_case *description, const struct configuration *where,
                    const char *program, struct subject stock, double target)
{
    stock.binding = where->binding;
    struct subject under_lull = peer_under_lull(stock, "");
    description->regime = where->regime;
    description->parties = count_ranks(where->regime);
    case_name(description, "harm/%s/%s/%s/%s", where->is_mpich ? "mpich" : "openmpi",
              where->binding == BIND_RANKS ? "bound" : "unbound", where->regime->name, program);
    case_add_subject(description, under_lull);
    case_add_subject(description, stock);
    case_add_figure(description,
                    (struct figure){"harm", "time", under_lull.name, stock.name, .target = target});
    case_run(description);
}

static bool play_small(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    /* One round beforehand opens the pattern's window, file or peer, and makes its connections. */
    if (owner->number == 0 && !session_play(session, owner, "run", 0))
        return false;
    if (!session_play(session, owner, "run", owner->turn_ns))
        return false;
    turn_record(metrics, "time",
                turn_wall_ns(session) / (double)session_tally(session, "rounds").sum);
    turn_record_cpu(session, metrics);
    return true;
}

/* Neighbours in the table that need the same keep their subjects. */
static const struct small_program {
    const char *name;
    const char *load;
    enum {
        NEEDS_NOTHING,
        NEEDS_BYSTANDERS,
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
    {"small-pair-compute", "pattern=pair-compute", NEEDS_BYSTANDERS},
    {"small-pair-block", "pattern=pair-block", NEEDS_BYSTANDERS},
    {"small-threads", "pattern=threads", NEEDS_THREADS},
    {"small-listener", "pattern=listener", NEEDS_THREADS},
    {"small-spawn", "pattern=spawn work=200000", NEEDS_SPAWN},
};

static void run_small(const struct configuration *where, const struct small_program *program)
{
    unsigned ranks = count_ranks(where->regime);
    /* MPICH cannot spawn over UCX, which is how Debian builds it. */
    if ((program->needs == NEEDS_SPAWN && where->is_mpich) ||
        (program->needs == NEEDS_BYSTANDERS && ranks == 2))
        return;
    struct subject stock =
        where->is_mpich ? peer_mpich(false) : peer_open_mpi_default(program->needs == NEEDS_SPAWN);
    stock.program = where->is_mpich ? "small-mpich" : "small-openmpi";
    if (program->needs == NEEDS_THREADS)
        stock.arguments = "threads=1";
    if (program->needs == NEEDS_SPAWN)
        stock.parties = ranks - 1;
    struct bench_case description = {.turn = play_small,
                                     .turn_ns = where->regime == &REGIME_FREE ? QUIET_TURN_NS
                                                                              : CONTENDED_TURN_NS,
                                     .keeps_subjects = true};
    words_append(description.load, sizeof description.load, "%s", program->load);
    compare(&description, where, program->name, stock, MOST_SMALL_HARM);
}

static const struct whole_program {
    const char *name;
    const char *peer;
    const char *arguments;
    unsigned steps; /* for 100 to 200 ms; 0 for a program that is run from start to end each turn */
} WHOLE_PROGRAMS[] = {
    {"whole-lammps-melt", "lammps", "input=melt", 140},
    {"whole-lammps-crack", "lammps", "input=crack", 400},
    {"whole-lammps-peptide", "lammps", "input=peptide", 20},
    {"whole-mpi4py", "kmeans", NULL, 60},
    {"whole-espresso", "espresso", NULL, 0},
};

static void run_whole(const struct configuration *where, const struct whole_program *program)
{
    struct subject stock = peer_open_mpi_default(false);
    char environment[WORDS_LINE_BYTES] = "OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 ";
    words_append(environment, sizeof environment, "%s", stock.environment);
    stock.environment = environment;
    stock.program = program->peer;
    stock.arguments = program->arguments;
    struct bench_case description = {.turn = turn_steps};
    bool loses_slices = where->regime == &REGIME_CROWDED_NOISY;
    if (program->steps != 0) {
        words_append(description.load, sizeof description.load, "steps=%u",
                     program->steps / (loses_slices ? FEWER_STEPS_FACTOR : 1));
    } else {
        stock.parties = 1;
        stock.inner_ranks = count_ranks(where->regime);
        description.most_turns = is_crowded(where->regime) ? FEWER_TURNS : 0;
    }
    compare(&description, where, program->name, stock, MOST_WHOLE_HARM);
}

static void run_programs(const struct configuration *where)
{
    for (size_t i = 0; i < BENCH_COUNT(SMALL_PROGRAMS); i++)
        run_small(where, &SMALL_PROGRAMS[i]);
    /* Debian builds the applications for Open MPI alone. */
    for (size_t i = 0; !where->is_mpich && i < BENCH_COUNT(WHOLE_PROGRAMS); i++)
        run_whole(where, &WHOLE_PROGRAMS[i]);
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
}
