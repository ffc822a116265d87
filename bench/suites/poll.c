/* The `poll` suite: how late lull_poll_until() sees a flag that is set without a notification. */
#include "harness/stats.h"
#include "harness/trial.h"
#include "suites/suites.h"

#define MAX_LONG_WAIT_PERCENT 2.0

enum {
    SLEEP_SAMPLES = 15,
    LONG_WAIT_MS = 100
};

static double shortest_sleep_ns;

/* Measures how long a sleep of one microsecond really takes, timer slack included. */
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

static bool run_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    /*
     * The wait's length varies, so that the flag is set at every phase of the waiter's timed
     * sleeps.
     */
    uint64_t ns = spec->trial_ns + spec->trial_ns * (spec->trial_number * 7 % 17) / 50;
    if (!trial_run_idle(spec, session, ns, metrics))
        return false;
    double delay = json_real_value(json_object_get(metrics, "time"));
    double waited = (double)(session_aggregate(session, "sent").min - session->start);
    trial_record(metrics, "lateness", 100 * delay / (waited / 10 + shortest_sleep_ns));
    return true;
}

void suite_poll(void)
{
    for (unsigned ms = 1; ms <= LONG_WAIT_MS; ms *= 10) {
        struct bench_case spec = {
            .regime = &REGIME_IDLE,
            .participants = 2,
            .trial = run_trial,
            .trial_ns = ms * BENCH_MS,
            .set_up = measure_shortest_sleep,
            .subjects = {{"lull", "lull", .arguments = "kind=polling",
                          .settings =
                              "100% lateness is a tenth of the wait plus the shortest sleep"}},
            .figures = {
                {"lateness, 90th percentile", "lateness", "lull", .target = 100, .quantile = 0.9},
                {"CPU use", "cpu", "lull",
                 .target = ms == LONG_WAIT_MS ? MAX_LONG_WAIT_PERCENT : 0}}};
        case_set_name(&spec, "poll/%ums", ms);
        run_case(&spec);
    }
}
