#include "suites/regret.h"

#define MOST_TIMES_THE_BEST_PEER 1.3
#define MOST_TIMES_CROWDED_LIBGOMP 0.5

static void add_peer(struct bench_case *description, const char *name, const char *program,
                     const char *environment)
{
    case_add_subject(description,
                     (struct subject){name, "peer", program, .environment = environment,
                                      .settings = environment != NULL ? environment : "defaults"});
}

/*
 * Which of an OpenMP runtime's wait policies is best differs between regimes and machines, so two
 * run, and the figures take the better: the passive one, and whichever suits the regime of the
 * default and the active one.
 */
static void add_peers(struct bench_case *description)
{
    const struct regime *regime = description->regime;
    case_add_subject(description,
                     (struct subject){"pthread", "peer", .arguments = "kind=pthread-barrier"});
    add_peer(description, "libgomp passive", "libgomp", "OMP_WAIT_POLICY=passive");
    add_peer(description, "libomp passive", "libomp", "OMP_WAIT_POLICY=passive");
    if (!regime->is_idle) {
        const char *policy = regime->placement == CPU_EACH ? "OMP_WAIT_POLICY=active" : NULL;
        add_peer(description, "libgomp", "libgomp", policy);
        add_peer(description, "libomp", "libomp", policy);
        case_add_subject(description, (struct subject){"CK centralized", "peer", "ck",
                                                       .arguments = "central=1"});
        case_add_subject(description,
                         (struct subject){"CK dissemination", "peer", .program = "ck"});
    }
    case_add_figure(description, (struct figure){"against the best peer", "time", "lull", "peer",
                                                 .target = MOST_TIMES_THE_BEST_PEER});
    if (regime == &REGIME_CROWDED)
        case_add_figure(description, (struct figure){"against libgomp", "time", "lull", "libgomp",
                                                     .target = MOST_TIMES_CROWDED_LIBGOMP});
}

void suite_barrier(void)
{
    regret_run_regimes(WAITING_BARRIER, add_peers);

    struct bench_case bare = regret_case(WAITING_BARRIER, &REGIME_FREE);
    case_name(&bare, "barrier/no-work");
    bare.load[0] = '\0';
    add_peers(&bare);
    for (size_t i = 0; i < CASE_MOST_FIGURES; i++)
        bare.figures[i].target = 0;
    case_run(&bare);
}
