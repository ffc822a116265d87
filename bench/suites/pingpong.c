/*
 * The `pingpong` suite, which `make demo` runs: a short version of the `wait` and `job` suites, in
 * one table. It shows every fixed policy and has no targets, so that readers judge for themselves.
 */
#include "suites/regret.h"

enum {
    /* Idle trials take most of a quick run's time. This is the fewest that --compare can use. */
    MAX_QUICK_IDLE_TRIALS = 7
};

static void add_lull(struct bench_case *spec, enum primitive primitive, const char *name,
                     const char *cpu_figure)
{
    struct subject subject = regret_lull(primitive);
    subject.name = name;
    case_add_subject(spec, subject);
    /* When idle the rival is the futex, since waking any faster takes a whole CPU. */
    bool is_idle = spec->regime->is_idle;
    case_add_figure(spec,
                    (struct figure){name, "time", name, .against = is_idle ? "futex" : "fixed"});
    if (is_idle)
        case_add_figure(spec, (struct figure){cpu_figure, "cpu", .subject = name});
}

void suite_pingpong(void)
{
    static const struct {
        const struct regime *regime;
        const char *remark;
    } CASES[] = {{&REGIME_FREE, "each side has a CPU to itself."},
                 {&REGIME_SHARED, "both sides run on one CPU."},
                 {&REGIME_NOISY, "each side shares its CPU with a busy process."},
                 {&REGIME_IDLE, "one side waits for 100 ms; time is its wake-up latency."}};
    for (size_t i = 0; i < BENCH_COUNT(CASES); i++) {
        const struct regime *regime = CASES[i].regime;
        struct bench_case spec = {.regime = regime, .participants = 2, .remark = CASES[i].remark};
        /* Most people see only a quick run, so undo its halving of the busy trials. */
        if (run_is_quick() && !regime->is_idle)
            spec.trial_ns = 2 * BENCH_MS * regime->trial_ms;
        if (run_is_quick() && regime->is_idle)
            spec.max_trials = MAX_QUICK_IDLE_TRIALS;
        case_set_name(&spec, "pingpong/%s", regime->name);
        add_lull(&spec, PRIMITIVE_JOB, "lull job", "lull job's CPU use");
        add_lull(&spec, PRIMITIVE_EVENTS, "lull events", "lull events' CPU use");
        for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
            case_add_subject(&spec, regret_baseline(PRIMITIVE_EVENTS, policy));
        run_case(&spec);
    }
}
