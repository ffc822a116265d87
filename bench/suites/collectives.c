/* The `collectives` suite: a job's barrier and allreduce on one host, against Open MPI's. */
#include "harness/host.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MAX_TIMES_OPEN_MPI 0.9

enum {
    /*
     * Each round of the barrier's case also has one allreduce, which is how the ranks end a trial.
     */
    BARRIERS_PER_ROUND = 15
};

static void add_open_mpi(struct bench_case *spec, bool yields)
{
    struct subject subject = peer_open_mpi(yields);
    subject.name = yields ? "Open MPI, yielding" : "Open MPI, spinning";
    subject.program = "mpi-openmpi";
    subject.arguments = "kind=collectives";
    case_add_subject(spec, subject);
}

static void run(const char *call, const struct regime *regime, unsigned barriers)
{
    struct bench_case spec = {
        .regime = regime,
        .participants =
            regime->placement == ANY_CPU ? REGIME_CROWDED_PARTICIPANTS_PER_CPU * host_cpus() : 2,
        .keeps_subjects = true,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-collectives"}},
        .figures = {
            {"against Open MPI's best", "time", "lull", "peer", .target = MAX_TIMES_OPEN_MPI}}};
    if (regime->placement == CPU_EACH && !regime->is_idle && host_cpus() > 2)
        spec.participants = host_cpus();
    case_set_name(&spec, "collectives/%s/%s", regime->name, call);
    bench_append(spec.load, sizeof spec.load, "barriers=%u", barriers);
    /* Ranks that spin on a shared CPU need a time slice each for every call. */
    if (regime->placement == CPU_EACH)
        add_open_mpi(&spec, false);
    add_open_mpi(&spec, true);
    if (regime->is_idle)
        case_add_figure(&spec, (struct figure){"CPU use", "cpu", .subject = "lull"});
    run_case(&spec);
}

void suite_collectives(void)
{
    for (size_t i = 0; i < BENCH_COUNT(REGIMES_STANDARD); i++) {
        run("barrier", REGIMES_STANDARD[i], BARRIERS_PER_ROUND);
        run("allreduce", REGIMES_STANDARD[i], 0);
    }
}
