/* lull_poll_until(), for a flag that is set without a notification. */
#include "harness/stats.h"
#include "harness/trial.h"
#include "suites/suites.h"

#define MOST_LONG_WAIT_PERCENT 2.0

enum {
    SLEEP_SAMPLES = 15,
    LONG_WAIT_MS = 100
};

static double shortest_sleep_ns;

/* What the kernel makes of a sleep of a microsecond, timer slack included. */
static void measure_shortest_sleep(void)
{
    json_t *samples = json_array();
    for (int i = 0; i < SLEEP_SAMPLES; i++) {
        uint64_t start = bench_now();
        bench_sleep_until(start + BENCH_US);
        json_array_append_new(samples, json_real((double)(bench_now() - start)));
    }
    shortest_sleep_ns = stats_quantile(samples, 0.5);
    json_decref(samples);
}

static bool play(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    /* Waits of many lengths, so that the flag is set at every phase of the waiter's sleeps. */
    uint64_t ns = owner->turn_ns + owner->turn_ns * (owner->number * 7 % 17) / 50;
    if (!turn_idle(owner, session, ns, metrics))
        return false;
    double delay = json_real_value(json_object_get(metrics, "time"));
    double waited = (double)(session_tally(session, "sent").least - session->start);
    turn_record(metrics, "lateness", 100 * delay / (waited / 10 + shortest_sleep_ns));
    return true;
}

void suite_poll(void)
{
    for (unsigned ms = 1; ms <= LONG_WAIT_MS; ms *= 10) {
        struct bench_case description = {
            .regime = &REGIME_IDLE,
            .parties = 2,
            .turn = play,
            .turn_ns = ms * BENCH_MS,
            .set_up = measure_shortest_sleep,
            .subjects = {{"lull", "lull", .arguments = "kind=polling",
                          .settings =
                              "lateness is of a tenth of the wait plus the shortest sleep"}},
            .figures = {
                {"lateness, 90th percentile", "lateness", "lull", .target = 100, .quantile = 0.9},
                {"CPU use", "cpu", "lull",
                 .target = ms == LONG_WAIT_MS ? MOST_LONG_WAIT_PERCENT : 0}}};
        case_name(&description, "poll/%ums", ms);
        case_run(&description);
    }
}
