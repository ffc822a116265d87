/* Builds the cases that compare lull with the fixed waiting policies. */
#include "suites/regret.h"

#define MAX_REGRET 1.3
#define MAX_IDLE_PERCENT 0.1

enum {
    /* About 1.5 us at 3 GHz. */
    BARRIER_WORK_STEPS = 2200
};

const char *regret_name(enum primitive primitive)
{
    static const char *const NAMES[] = {"wait", "barrier", "job"};
    return NAMES[primitive];
}

static enum launch launch_of(enum primitive primitive)
{
    return primitive == PRIMITIVE_JOB ? LAUNCH_RANKS : LAUNCH_ONCE;
}

struct subject regret_lull(enum primitive primitive)
{
    static const char *const KINDS[] = {"kind=events", "kind=barrier", "kind=job-messages"};
    return (struct subject){"lull", "lull", .launch = launch_of(primitive),
                            .arguments = KINDS[primitive]};
}

#define POLICY(name, words)                                                                        \
    {                                                                                              \
        name,                                                                                      \
        {                                                                                          \
            "kind=fixed-flags " words, "kind=fixed-barrier " words, "kind=fixed-rings " words,     \
                "kind=fixed-patterns " words                                                       \
        }                                                                                          \
    }

struct subject regret_baseline(enum primitive primitive, enum policy policy)
{
    static const struct {
        const char *name;
        const char *arguments[PRIMITIVE_COUNTERS + 1];
    } POLICIES[] = {
        POLICY("spin", "policy=spin"),
        POLICY("yield", "policy=yield"),
        POLICY("futex", "policy=futex"),
        POLICY("spin 2 us, futex", "policy=futex spin-ns=2000"),
        POLICY("spin 50 us, futex", "policy=futex spin-ns=50000"),
        POLICY("spin 1 ms, futex", "policy=futex spin-ns=1000000"),
    };
    return (struct subject){POLICIES[policy].name, "fixed", .launch = launch_of(primitive),
                            .arguments = POLICIES[policy].arguments[primitive]};
}

static unsigned count_participants(enum primitive primitive, const struct regime *regime)
{
    return primitive == PRIMITIVE_BARRIER ? regime_group_size(regime) : regime_paired_size(regime);
}

struct bench_case regret_case(enum primitive primitive, const struct regime *regime)
{
    struct bench_case spec = {.regime = regime,
                              .participants = count_participants(primitive, regime),
                              .has_tail = true,
                              .subjects = {regret_lull(primitive)}};
    if (regime->is_idle) {
        /* The other policies either spin throughout or, over 100 ms, behave just like this one. */
        case_add_subject(&spec, regret_baseline(primitive, POLICY_FUTEX));
        case_add_figure(&spec,
                        (struct figure){"CPU use", "cpu", "lull", .target = MAX_IDLE_PERCENT});
        case_add_figure(&spec,
                        (struct figure){"wake-up", "time", "lull", "futex", .target = MAX_REGRET});
        return spec;
    }
    if (primitive == PRIMITIVE_BARRIER) {
        bench_append(spec.load, sizeof spec.load, "work=%d", BARRIER_WORK_STEPS);
        spec.remark =
            "times include about 1.5 us of work before each barrier; barrier/no-work has none.";
    }
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
        case_add_subject(&spec, regret_baseline(primitive, policy));
    case_add_figure(&spec,
                    (struct figure){"regret", "time", "lull", "fixed", .target = MAX_REGRET});
    return spec;
}

void regret_run_regimes(enum primitive primitive, void (*adjust)(struct bench_case *spec))
{
    for (size_t i = 0; i < BENCH_COUNT(REGIMES_STANDARD); i++) {
        struct bench_case spec = regret_case(primitive, REGIMES_STANDARD[i]);
        case_set_name(&spec, "%s/%s", regret_name(primitive), REGIMES_STANDARD[i]->name);
        if (adjust != NULL)
            adjust(&spec);
        run_case(&spec);
    }
}
