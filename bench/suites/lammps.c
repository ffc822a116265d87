/* Runs LAMMPS's melt example with and without lull, at one and two ranks per CPU. */
#include "suites/lammps.h"

#include "harness/host.h"
#include "harness/run.h"
#include "harness/trial.h"
#include "suites/peers.h"

enum {
    /*
     * The example has 250 steps. Cases in which stock MPI loses a time slice per message run fewer.
     */
    STEPS = 250,
    SOME_STEPS = 100,
    FEW_STEPS = 20
};

static const struct regime CROWDED_ONE_NEIGHBOUR = {"crowded-one-neighbour", ANY_CPU,
                                                    .noise = NOISE_ONE_UNPINNED};

void lammps_run_cases(void)
{
    static const struct {
        const char *name;
        const struct regime *regime;
        unsigned ranks_per_cpu;
        bool yields;
        unsigned steps;
        double target;
    } cases[] = {{"free", &REGIME_FREE, 1, false, STEPS, 1.03},
                 {"crowded-yielding", &REGIME_CROWDED, 2, true, STEPS, 1.1},
                 {"crowded-spinning", &REGIME_CROWDED, 2, false, FEW_STEPS, 0.1},
                 {"neighbour", &CROWDED_ONE_NEIGHBOUR, 2, true, SOME_STEPS, 0.2}};
    for (size_t i = 0; i < BENCH_COUNT(cases); i++) {
        struct subject stock = peer_open_mpi(cases[i].yields);
        stock.program = "lammps";
        struct bench_case spec = {.regime = cases[i].regime,
                                  .participants = cases[i].ranks_per_cpu * host_cpus(),
                                  .trial = trial_run_steps,
                                  .subjects = {peer_under_lull(stock, ""), stock},
                                  .figures = {{"against stock", "time", "Open MPI, lull",
                                               stock.name, .target = cases[i].target}}};
        case_set_name(&spec, "mpi/lammps/%s", cases[i].name);
        bench_append(spec.load, sizeof spec.load, "steps=%u", cases[i].steps);
        run_case(&spec);
    }
}
