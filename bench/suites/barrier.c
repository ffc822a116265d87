/* The `barrier` suite: the thread barrier against the fixed policies and other libraries. */
#include "suites/patterns.h"
#include "suites/regret.h"

#define MAX_TIMES_BEST_PEER 1.3
#define MAX_TIMES_CROWDED_LIBGOMP 0.5

static void add_peer(struct bench_case *spec, const char *name, const char *program,
                     const char *environment)
{
    case_add_subject(spec,
                     (struct subject){name, "peer", program, .environment = environment,
                                      .settings = environment != NULL ? environment : "defaults"});
}

/*
 * An OpenMP runtime's best wait policy depends on the regime and the machine, so each runtime runs
 * twice and the figures use the better result. One run is passive. The other is active if every
 * thread has its own CPU, and otherwise uses the runtime's default.
 */
static void add_peers(struct bench_case *spec)
{
    const struct regime *regime = spec->regime;
    case_add_subject(spec,
                     (struct subject){"pthread", "peer", .arguments = "kind=pthread-barrier"});
    add_peer(spec, "libgomp passive", "libgomp", "OMP_WAIT_POLICY=passive");
    add_peer(spec, "libomp passive", "libomp", "OMP_WAIT_POLICY=passive");
    if (!regime->is_idle) {
        const char *policy = regime->placement == CPU_EACH ? "OMP_WAIT_POLICY=active" : NULL;
        add_peer(spec, "libgomp", "libgomp", policy);
        add_peer(spec, "libomp", "libomp", policy);
        case_add_subject(
            spec, (struct subject){"CK centralized", "peer", "ck", .arguments = "central=1"});
        case_add_subject(spec, (struct subject){"CK dissemination", "peer", .program = "ck"});
    }
    case_add_figure(spec, (struct figure){"against the best peer", "time", "lull", "peer",
                                          .target = MAX_TIMES_BEST_PEER});
    if (regime == &REGIME_CROWDED)
        case_add_figure(spec, (struct figure){"against libgomp", "time", "lull", "libgomp",
                                              .target = MAX_TIMES_CROWDED_LIBGOMP});
}

void suite_barrier(void)
{
    regret_run_regimes(PRIMITIVE_BARRIER, add_peers);

    /* Work between the barriers dilutes the differences between them, so this case has none. */
    struct bench_case bare = regret_case(PRIMITIVE_BARRIER, &REGIME_FREE);
    case_set_name(&bare, "barrier/no-work");
    bare.load[0] = '\0';
    bare.remark = "barriers follow one another with no work in between.";
    add_peers(&bare);
    for (size_t i = 0; i < CASE_MAX_FIGURES; i++)
        bare.figures[i].target = 0;
    run_case(&bare);
    patterns_run_barriers();
}
