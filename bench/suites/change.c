/*
 * The `change` suite: regimes that change in mid-run. In each trial lull runs in the old regime,
 * continues for 200 ms in the new one, and is then measured. The fixed policies keep no history, so
 * they are simply measured in the new regime.
 */
#include "harness/trial.h"
#include "suites/regret.h"

#include <string.h>

#define BEFORE_NS (80 * BENCH_MS)
#define RECOVERY_NS (200 * BENCH_MS)

struct change {
    const struct regime *from;
    const struct regime *to;
    bool applies_to_all; /* whether the barrier and the job run it too, as well as events */
};

static void enter(struct session *session, const struct regime *regime)
{
    session_place(session, regime);
    regime_set_noise(regime->noise);
}

static bool run_in_regime(const struct bench_case *spec, struct session *session,
                          const struct regime *regime, uint64_t ns)
{
    enter(session, regime);
    if (!regime->is_idle)
        return session_run(session, spec, "mean", ns);
    bool is_ok = true;
    for (uint64_t spent = 0; is_ok && spent < ns; spent += regime->trial_ms * BENCH_MS)
        is_ok = session_run(session, spec, "idle", regime->trial_ms * BENCH_MS);
    return is_ok;
}

/*
 * Takes the subject through the change. Between busy regimes it happens in the middle of a command.
 */
static bool run_transition(const struct bench_case *spec, struct session *session)
{
    const struct change *change = spec->arg;
    if (change->from->is_idle || change->to->is_idle)
        return run_in_regime(spec, session, change->from,
                             change->from->is_idle ? RECOVERY_NS : BEFORE_NS) &&
               run_in_regime(spec, session, change->to, RECOVERY_NS);
    enter(session, change->from);
    if (!session_send_command(session, spec, "mean", BEFORE_NS + RECOVERY_NS))
        return false;
    bench_sleep_until(session->start + BEFORE_NS);
    enter(session, change->to);
    return session_collect(session);
}

static bool run_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (strcmp(session->subject.group, "lull") == 0 && !run_transition(spec, session))
        return false;
    return trial_run_default(spec, session, metrics);
}

static void run_change(enum primitive primitive, const struct change *change)
{
    struct bench_case spec = regret_case(primitive, change->to);
    case_set_name(&spec, "change/%s-to-%s/%s", change->from->name, change->to->name,
                  regret_name(primitive));
    spec.participants = 2;
    spec.min_cpus = 2;
    spec.has_tail = false;
    spec.trial = run_trial;
    spec.arg = change;
    run_case(&spec);
}

void suite_change(void)
{
    static const struct change CHANGES[] = {
        {&REGIME_FREE, &REGIME_SHARED, true},  {&REGIME_SHARED, &REGIME_FREE, true},
        {&REGIME_NOISY, &REGIME_SHARED, true}, {&REGIME_SHARED, &REGIME_NOISY, false},
        {&REGIME_FREE, &REGIME_NOISY, false},  {&REGIME_NOISY, &REGIME_FREE, false},
        {&REGIME_IDLE, &REGIME_FREE, false},   {&REGIME_FREE, &REGIME_IDLE, false},
    };
    for (enum primitive primitive = 0; primitive < PRIMITIVE_COUNT; primitive++) {
        for (size_t i = 0; i < BENCH_COUNT(CHANGES); i++) {
            if (run_is_quick() ? i < 2 : primitive == PRIMITIVE_EVENTS || CHANGES[i].applies_to_all)
                run_change(primitive, &CHANGES[i]);
        }
    }
}
