#include "suites/lammps.h"

#include "host.h"
#include "suites/peers.h"
#include "turn.h"

#include <signal.h>

enum {
    /* As the example has it; fewer where stock loses a time slice on every message. */
    STEPS = 250,
    SOME_STEPS = 100,
    FEW_STEPS = 20
};

static pid_t neighbour;

static void start_neighbour(void)
{
    neighbour = host_fork(SIGKILL);
    while (neighbour == 0)
        bench_work(BENCH_MS);
}

static void end_neighbour(void)
{
    host_end(neighbour, SIGKILL);
}

/* Both subjects have made the same steps after each turn, so they must agree to the bit. */
static bool play(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    static const struct session *first;
    static unsigned first_number;
    static uint64_t first_state;
    if (!session_play(session, owner, "run", 0))
        return false;
    turn_record(metrics, "time", turn_wall_ns(session));
    turn_record_cpu(session, metrics);
    uint64_t state = session_tally(session, "state").most;
    if (first == NULL || first == session || first_number != owner->number) {
        first = session;
        first_number = owner->number;
        first_state = state;
        return true;
    }
    first = NULL;
    if (state != first_state)
        session->failure = "its thermodynamic state differs from the other subject's";
    return state == first_state;
}

void lammps_run_cases(void)
{
    static const struct {
        const char *name;
        unsigned ranks_a_cpu;
        bool yields;
        bool has_neighbour;
        unsigned steps;
        double target;
    } cases[] = {{"free", 1, false, false, STEPS, 1.03},
                 {"crowded-yielding", 2, true, false, STEPS, 1.1},
                 {"crowded-spinning", 2, false, false, FEW_STEPS, 0.1},
                 {"neighbour", 2, true, true, SOME_STEPS, 0.2}};
    for (size_t i = 0; i < BENCH_COUNT(cases); i++) {
        struct subject stock = peer_open_mpi(cases[i].yields);
        stock.program = "lammps";
        struct bench_case description = {.regime = cases[i].ranks_a_cpu == 1 ? &REGIME_FREE
                                                                             : &REGIME_CROWDED,
                                         .parties = cases[i].ranks_a_cpu * host_cpus(),
                                         .turn = play,
                                         .set_up = cases[i].has_neighbour ? start_neighbour : NULL,
                                         .tear_down = cases[i].has_neighbour ? end_neighbour : NULL,
                                         .subjects = {peer_under_lull(stock, ""), stock},
                                         .figures = {{"against stock", "time", "Open MPI, lull",
                                                      stock.name, .target = cases[i].target}}};
        case_name(&description, "mpi/lammps/%s", cases[i].name);
        words_append(description.load, sizeof description.load, "steps=%u", cases[i].steps);
        case_run(&description);
    }
}
