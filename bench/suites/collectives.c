/* A job's barrier and allreduce on one host, against Open MPI's. */
#include "harness/host.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MOST_TIMES_OPEN_MPI 0.9

enum {
    /* For each allreduce, which is what ends a turn. */
    BARRIERS = 15
};

static void add_open_mpi(struct bench_case *description, bool yields)
{
    struct subject subject = peer_open_mpi(yields);
    subject.name = yields ? "Open MPI, yielding" : "Open MPI, spinning";
    subject.program = "mpi-openmpi";
    subject.arguments = "kind=collectives";
    case_add_subject(description, subject);
}

static void run(const char *call, const struct regime *regime, unsigned barriers)
{
    struct bench_case description = {
        .regime = regime,
        .parties = regime->placement == ANY_CPU ? REGIME_PARTIES_A_CROWDED_CPU * host_cpus() : 2,
        .keeps_subjects = true,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-collectives"}},
        .figures = {
            {"against Open MPI's best", "time", "lull", "peer", .target = MOST_TIMES_OPEN_MPI}}};
    if (regime->placement == CPU_EACH && !regime->is_idle && host_cpus() > 2)
        description.parties = host_cpus();
    case_name(&description, "collectives/%s/%s", regime->name, call);
    words_append(description.load, sizeof description.load, "barriers=%u", barriers);
    /* Ranks that spin on a shared CPU need a time slice each for every call. */
    if (regime->placement == CPU_EACH)
        add_open_mpi(&description, false);
    add_open_mpi(&description, true);
    if (regime->is_idle)
        case_add_figure(&description, (struct figure){"CPU use", "cpu", .subject = "lull"});
    case_run(&description);
}

void suite_collectives(void)
{
    static const struct regime *const REGIMES[] = {&REGIME_FREE,          &REGIME_SHARED,
                                                   &REGIME_NOISY,         &REGIME_CROWDED,
                                                   &REGIME_CROWDED_NOISY, &REGIME_IDLE};
    for (size_t i = 0; i < BENCH_COUNT(REGIMES); i++) {
        run("barrier", REGIMES[i], BARRIERS);
        run("allreduce", REGIMES[i], 0);
    }
}
