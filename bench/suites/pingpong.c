/* The short version of the wait and job suites, in one table. */
#include "suites/regret.h"

#define MOST_TIMES_THE_BEST 3.0
#define MOST_IDLE_PERCENT 1.0

static void add_lull(struct bench_case *description, enum waiting waiting, const char *name,
                     const char *cpu_figure)
{
    struct subject subject = regret_lull(waiting);
    subject.name = name;
    case_add_subject(description, subject);
    /* Whatever wakes faster than a futex has used a whole CPU to do it. */
    bool is_idle = description->regime->is_idle;
    case_add_figure(description, (struct figure){name, "time", name, is_idle ? "futex" : "fixed",
                                                 .target = MOST_TIMES_THE_BEST});
    if (is_idle)
        case_add_figure(description,
                        (struct figure){cpu_figure, "cpu", name, .target = MOST_IDLE_PERCENT});
}

void suite_pingpong(void)
{
    static const struct regime *const REGIMES[] = {&REGIME_FREE, &REGIME_SHARED, &REGIME_NOISY,
                                                   &REGIME_IDLE};
    for (size_t i = 0; i < BENCH_COUNT(REGIMES); i++) {
        struct bench_case description = {.regime = REGIMES[i], .parties = 2};
        /* So that a quick run, which is what most people see, has turns of the usual length. */
        if (case_is_quick() && !REGIMES[i]->is_idle)
            description.turn_ns = 2 * BENCH_MS * REGIMES[i]->turn_ms;
        case_name(&description, "pingpong/%s", REGIMES[i]->name);
        add_lull(&description, WAITING_JOB, "lull job", "lull job's CPU use");
        add_lull(&description, WAITING_EVENTS, "lull events", "lull events' CPU use");
        for (enum policy policy = 0; policy <= POLICY_FUTEX; policy++)
            case_add_subject(&description, regret_baseline(WAITING_EVENTS, policy));
        case_run(&description);
    }
}
