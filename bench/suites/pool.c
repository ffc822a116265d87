/*
 * The `pool` suite: background work beside an application, in lull's pool and on plain threads at
 * three priorities.
 */
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/suites.h"

#define MIN_APPLICATIONS_PERCENT 70.0
#define MIN_WORKERS_PERCENT 20.0
#define MIN_THROUGHPUT 0.95
#define MIN_USE_PERCENT 95.0
#define MAX_SAMPLING_PERCENT 1.0
#define MAX_AWAITED_SLOWDOWN 1.3
#define MIN_EMPTY_TASKS_PER_SECOND 2e6

enum {
    PROCESSES_PER_TWO_CPUS = 5,
    /* The pool guarantees its share of the CPUs as an average over one second. */
    SHARE_TRIAL_MS = 1000,
    THROUGHPUT_TRIAL_MS = 400,
    AWAIT_TRIAL_MS = 300,
    EMPTY_TRIAL_MS = 100,
    ARGUMENTS_BYTES = 96
};

static const struct regime UNPINNED = {"unpinned", ANY_CPU, .trial_ms = SHARE_TRIAL_MS};

static double span_ns(const struct session *session)
{
    return (double)(session_aggregate(session, "finish").max -
                    session_aggregate(session, "begin").min);
}

static bool run_share_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "share", spec->trial_ns)) {
        return false;
    }
    double span = span_ns(session);
    double process = (double)session_aggregate(session, "process").sum;
    double application = (double)session_aggregate(session, "application").sum;
    if (session->active_count > 1) {
        trial_record(metrics, "foreground", 100 * application / (span * host_cpus()));
        trial_record(metrics, "workers", 100 * (process - application) / (span * host_cpus()));
        return true;
    }
    trial_record(metrics, "rate",
                 (double)session_aggregate(session, "pieces").sum * BENCH_SECOND / span);
    trial_record(metrics, "used", 100 * process / (span * host_cpus()));
    if (protocol_matches(spec->load, "application", "busy")) {
        trial_record(metrics, "foreground", 100 * application / span);
    }
    if (session_aggregate(session, "sampling").sum != 0) {
        trial_record(metrics, "sampling",
                     100 * (double)session_aggregate(session, "sampling").sum / span);
    }
    return true;
}

static bool run_await_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "await", spec->trial_ns)) {
        return false;
    }
    trial_record(metrics, "time",
                 span_ns(session) / (double)session_aggregate(session, "operations").sum);
    return true;
}

static bool run_empty_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "empty", spec->trial_ns)) {
        return false;
    }
    trial_record(metrics, "rate",
                 (double)session_aggregate(session, "operations").sum * BENCH_SECOND /
                     span_ns(session));
    return true;
}

/* Adds lull and the baselines to the case, each with `extra_arguments`, and runs it. */
static void run_with_baselines(struct bench_case *spec, const char *extra_arguments)
{
    static const struct {
        const char *name;
        const char *group;
        const char *threads;
    } VARIANTS[] = {{"lull", "lull", "pool"},
                    {"plain threads", "fixed", "plain"},
                    {"nice 19", "fixed", "nice"},
                    {"SCHED_IDLE", "fixed", "idle"}};
    char arguments[BENCH_COUNT(VARIANTS)][ARGUMENTS_BYTES] = {""};
    for (size_t index = 0; index < BENCH_COUNT(VARIANTS); index++) {
        bench_append(arguments[index], ARGUMENTS_BYTES, "kind=pool threads=%s %s",
                     VARIANTS[index].threads, extra_arguments);
        case_add_subject(
            spec, (struct subject){VARIANTS[index].name, VARIANTS[index].group,
                                   .launch = spec->participants > 1 ? LAUNCH_RANKS : LAUNCH_ONCE,
                                   .arguments = arguments[index]});
    }
    run_case(spec);
}

static void run_crowd(const char *name, const char *extra_arguments)
{
    struct bench_case spec = {
        .regime = &UNPINNED,
        .participants = (PROCESSES_PER_TWO_CPUS * host_cpus() + 1) / 2,
        .load = "application=busy",
        .trial = run_share_trial,
        .figures = {{"the applications' part of the machine", "foreground", "lull",
                     .target = MIN_APPLICATIONS_PERCENT},
                    {"the workers' part", "workers", "lull", .target = MIN_WORKERS_PERCENT}}};
    case_set_name(&spec, "pool/%s", name);
    run_with_baselines(&spec, extra_arguments);
}

static void run_free(const char *application)
{
    struct bench_case spec = {
        .regime = &UNPINNED,
        .participants = 1,
        .trial = run_share_trial,
        .trial_ns = THROUGHPUT_TRIAL_MS * BENCH_MS,
        .figures = {{"throughput", "rate", "lull", "plain threads", .target = MIN_THROUGHPUT}}};
    case_set_name(&spec, "pool/free/%s", application);
    bench_append(spec.load, sizeof spec.load, "application=%s", application);
    run_with_baselines(&spec, "");
}

static void run_busy(void)
{
    run_with_baselines(
        &(struct bench_case){
            .name = "pool/busy",
            .regime = &UNPINNED,
            .participants = 1,
            .min_cpus = 2,
            .load = "application=busy",
            .trial = run_share_trial,
            .figures = {{"the application's CPU", "foreground", "lull", .target = MIN_USE_PERCENT},
                        {"the machine's use", "used", "lull", .target = MIN_USE_PERCENT}}},
        "");
}

static void run_many_threads(void)
{
    run_case(&(struct bench_case){
        .name = "pool/threads",
        .regime = &UNPINNED,
        .participants = 1,
        .load = "application=busy",
        .trial = run_share_trial,
        .subjects = {{"lull", "lull", .arguments = "kind=pool threads=pool sleepers=999",
                      .settings = "one busy thread, and 999 that each work once a second"}},
        .figures = {{"the cost of sampling", "sampling", "lull", .target = MAX_SAMPLING_PERCENT}}});
}

static void run_awaited(void)
{
    run_with_baselines(
        &(struct bench_case){
            .name = "pool/awaited",
            .regime = &REGIME_CROWDED_NOISY,
            .participants = 1,
            .trial = run_await_trial,
            .trial_ns = AWAIT_TRIAL_MS * BENCH_MS,
            .subjects = {{"itself", "reference",
                          .arguments = "kind=pool threads=pool pieces=100 awaited=itself",
                          .settings = "calls the task's function, beside the same pool"},
                         {"lull, workers only", "lull",
                          .arguments = "kind=pool threads=pool pieces=100 awaited=worker"}},
            .figures = {{"waiting for a task", "time", "lull", "itself",
                         .target = MAX_AWAITED_SLOWDOWN},
                        {"when a worker must run it", "time", "lull, workers only", "itself",
                         .target = MAX_AWAITED_SLOWDOWN}}},
        "pieces=100");
}

void suite_pool(void)
{
    run_crowd("crowd/short", "workers=3");
    run_crowd("crowd/long", "workers=3 pieces=400");
    run_free("asleep");
    run_free("waking");
    run_busy();
    run_many_threads();
    run_awaited();
    run_case(&(struct bench_case){
        .name = "pool/empty",
        .regime = &UNPINNED,
        .participants = 1,
        .trial = run_empty_trial,
        .trial_ns = EMPTY_TRIAL_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .arguments = "kind=pool threads=pool",
                      .settings = "one thread submits, and then drains the pool"}},
        .figures = {{"tasks a second", "rate", "lull", .target = MIN_EMPTY_TASKS_PER_SECOND}}});
}
