/*
 * Regimes that change in mid-run. In each turn lull runs in the old regime, goes on for 200 ms in
 * the new one, and is then measured. The fixed policies remember nothing, so they are only
 * measured.
 */
#include "harness/trial.h"
#include "suites/regret.h"

#include <string.h>

#define BEFORE_NS (80 * BENCH_MS)
#define RECOVERY_NS (200 * BENCH_MS)

struct change {
    const struct regime *from;
    const struct regime *to;
    bool is_for_all; /* and not for events alone */
};

static void enter(struct session *session, const struct regime *regime)
{
    session_place(session, regime);
    regime_set_noise(regime->noise);
}

static bool live_in(const struct bench_case *owner, struct session *session,
                    const struct regime *regime, uint64_t ns)
{
    enter(session, regime);
    if (!regime->is_idle)
        return session_play(session, owner, "mean", ns);
    bool is_alive = true;
    for (uint64_t spent = 0; is_alive && spent < ns; spent += regime->turn_ms * BENCH_MS)
        is_alive = session_play(session, owner, "idle", regime->turn_ms * BENCH_MS);
    return is_alive;
}

static bool go_through(const struct bench_case *owner, struct session *session)
{
    const struct change *change = owner->arg;
    if (change->from->is_idle || change->to->is_idle)
        return live_in(owner, session, change->from,
                       change->from->is_idle ? RECOVERY_NS : BEFORE_NS) &&
               live_in(owner, session, change->to, RECOVERY_NS);
    enter(session, change->from);
    if (!session_ask(session, owner, "mean", BEFORE_NS + RECOVERY_NS))
        return false;
    bench_sleep_until(session->start + BEFORE_NS);
    enter(session, change->to);
    return session_collect(session);
}

static bool play(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (strcmp(session->subject.group, "lull") == 0 && !go_through(owner, session))
        return false;
    return turn_measure(owner, session, metrics);
}

static void run_change(enum waiting waiting, const struct change *change)
{
    struct bench_case description = regret_case(waiting, change->to);
    case_name(&description, "change/%s-to-%s/%s", change->from->name, change->to->name,
              regret_name(waiting));
    description.parties = 2;
    description.least_cpus = 2;
    description.has_tail = false;
    description.turn = play;
    description.arg = change;
    case_run(&description);
}

void suite_change(void)
{
    static const struct change CHANGES[] = {
        {&REGIME_FREE, &REGIME_SHARED, true},  {&REGIME_SHARED, &REGIME_FREE, true},
        {&REGIME_NOISY, &REGIME_SHARED, true}, {&REGIME_SHARED, &REGIME_NOISY, false},
        {&REGIME_FREE, &REGIME_NOISY, false},  {&REGIME_NOISY, &REGIME_FREE, false},
        {&REGIME_IDLE, &REGIME_FREE, false},   {&REGIME_FREE, &REGIME_IDLE, false},
    };
    for (enum waiting waiting = 0; waiting < WAITING_COUNT; waiting++) {
        for (size_t i = 0; i < BENCH_COUNT(CHANGES); i++) {
            if (case_is_quick() ? i < 2 : waiting == WAITING_EVENTS || CHANGES[i].is_for_all)
                run_change(waiting, &CHANGES[i]);
        }
    }
}
