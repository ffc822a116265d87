#include "suites/lammps.h"

#include "harness/host.h"
#include "harness/trial.h"
#include "suites/peers.h"

enum {
    /* As the example has it; fewer where stock loses a time slice on every message. */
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
        unsigned ranks_a_cpu;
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
        struct bench_case description = {.regime = cases[i].regime,
                                         .parties = cases[i].ranks_a_cpu * host_cpus(),
                                         .turn = turn_steps,
                                         .subjects = {peer_under_lull(stock, ""), stock},
                                         .figures = {{"against stock", "time", "Open MPI, lull",
                                                      stock.name, .target = cases[i].target}}};
        case_name(&description, "mpi/lammps/%s", cases[i].name);
        words_append(description.load, sizeof description.load, "steps=%u", cases[i].steps);
        case_run(&description);
    }
}
