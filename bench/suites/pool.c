/* Background work beside an application: lull's pool, and plain threads at three priorities. */
#include "harness/host.h"
#include "harness/trial.h"
#include "suites/suites.h"

#define LEAST_APPLICATIONS_PERCENT 70.0
#define LEAST_WORKERS_PERCENT 20.0
#define LEAST_THROUGHPUT 0.95
#define LEAST_USE_PERCENT 95.0
#define MOST_SAMPLING_PERCENT 1.0
#define MOST_AWAITED_SLOWDOWN 1.3
#define LEAST_EMPTY_TASKS_A_SECOND 2e6

enum {
    /* For every two CPUs. */
    PROCESSES = 5,
    /* The share is promised over a second. */
    SHARE_TURN_MS = 1000,
    THROUGHPUT_TURN_MS = 400,
    AWAIT_TURN_MS = 300,
    EMPTY_TURN_MS = 100,
    ARGUMENTS_BYTES = 96
};

static const struct regime UNPINNED = {"unpinned", ANY_CPU, .turn_ms = SHARE_TURN_MS};

static double span_ns(const struct session *session)
{
    return (double)(session_tally(session, "finish").most - session_tally(session, "begin").least);
}

static bool play_share(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (!session_play(session, owner, "share", owner->turn_ns)) {
        return false;
    }
    double span = span_ns(session);
    double process = (double)session_tally(session, "process").sum;
    double application = (double)session_tally(session, "application").sum;
    if (session->asked > 1) {
        turn_record(metrics, "foreground", 100 * application / (span * host_cpus()));
        turn_record(metrics, "workers", 100 * (process - application) / (span * host_cpus()));
        return true;
    }
    turn_record(metrics, "rate",
                (double)session_tally(session, "pieces").sum * BENCH_SECOND / span);
    turn_record(metrics, "used", 100 * process / (span * host_cpus()));
    if (words_say(owner->load, "application", "busy")) {
        turn_record(metrics, "foreground", 100 * application / span);
    }
    if (session_tally(session, "sampling").sum != 0) {
        turn_record(metrics, "sampling",
                    100 * (double)session_tally(session, "sampling").sum / span);
    }
    return true;
}

static bool play_await(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (!session_play(session, owner, "await", owner->turn_ns)) {
        return false;
    }
    turn_record(metrics, "time",
                span_ns(session) / (double)session_tally(session, "operations").sum);
    return true;
}

static bool play_empty(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (!session_play(session, owner, "empty", owner->turn_ns)) {
        return false;
    }
    turn_record(metrics, "rate",
                (double)session_tally(session, "operations").sum * BENCH_SECOND / span_ns(session));
    return true;
}

/* Runs the case with lull and the baselines, each given `more` arguments. */
static void run_with_baselines(struct bench_case *description, const char *more)
{
    static const struct {
        const char *name;
        const char *group;
        const char *threads;
    } WAYS[] = {{"lull", "lull", "pool"},
                {"plain threads", "fixed", "plain"},
                {"nice 19", "fixed", "nice"},
                {"SCHED_IDLE", "fixed", "idle"}};
    char arguments[BENCH_COUNT(WAYS)][ARGUMENTS_BYTES] = {""};
    for (size_t index = 0; index < BENCH_COUNT(WAYS); index++) {
        words_append(arguments[index], ARGUMENTS_BYTES, "kind=pool threads=%s %s",
                     WAYS[index].threads, more);
        case_add_subject(
            description,
            (struct subject){WAYS[index].name, WAYS[index].group,
                             .launch = description->parties > 1 ? LAUNCH_RANKS : LAUNCH_ONCE,
                             .arguments = arguments[index]});
    }
    case_run(description);
}

static void run_crowd(const char *name, const char *more)
{
    struct bench_case description = {
        .regime = &UNPINNED,
        .parties = (PROCESSES * host_cpus() + 1) / 2,
        .load = "application=busy",
        .turn = play_share,
        .figures = {{"the applications' part of the machine", "foreground", "lull",
                     .target = LEAST_APPLICATIONS_PERCENT},
                    {"the workers' part", "workers", "lull", .target = LEAST_WORKERS_PERCENT}}};
    case_name(&description, "pool/%s", name);
    run_with_baselines(&description, more);
}

static void run_free(const char *application)
{
    struct bench_case description = {
        .regime = &UNPINNED,
        .parties = 1,
        .turn = play_share,
        .turn_ns = THROUGHPUT_TURN_MS * BENCH_MS,
        .figures = {{"throughput", "rate", "lull", "plain threads", .target = LEAST_THROUGHPUT}}};
    case_name(&description, "pool/free/%s", application);
    words_append(description.load, sizeof description.load, "application=%s", application);
    run_with_baselines(&description, "");
}

static void run_busy(void)
{
    run_with_baselines(&(struct bench_case){.name = "pool/busy",
                                            .regime = &UNPINNED,
                                            .parties = 1,
                                            .least_cpus = 2,
                                            .load = "application=busy",
                                            .turn = play_share,
                                            .figures = {{"the application's CPU", "foreground",
                                                         "lull", .target = LEAST_USE_PERCENT},
                                                        {"the machine's use", "used", "lull",
                                                         .target = LEAST_USE_PERCENT}}},
                       "");
}

static void run_many_threads(void)
{
    case_run(&(struct bench_case){
        .name = "pool/threads",
        .regime = &UNPINNED,
        .parties = 1,
        .load = "application=busy",
        .turn = play_share,
        .subjects = {{"lull", "lull", .arguments = "kind=pool threads=pool sleepers=999",
                      .settings = "one busy thread, and 999 that each work once a second"}},
        .figures = {
            {"the cost of sampling", "sampling", "lull", .target = MOST_SAMPLING_PERCENT}}});
}

static void run_awaited(void)
{
    run_with_baselines(
        &(struct bench_case){
            .name = "pool/awaited",
            .regime = &REGIME_CROWDED_NOISY,
            .parties = 1,
            .turn = play_await,
            .turn_ns = AWAIT_TURN_MS * BENCH_MS,
            .subjects = {{"itself", "reference",
                          .arguments = "kind=pool threads=pool pieces=100 awaited=itself",
                          .settings = "calls the task's function, beside the same pool"},
                         {"lull, workers only", "lull",
                          .arguments = "kind=pool threads=pool pieces=100 awaited=worker"}},
            .figures = {{"waiting for a task", "time", "lull", "itself",
                         .target = MOST_AWAITED_SLOWDOWN},
                        {"when a worker must run it", "time", "lull, workers only", "itself",
                         .target = MOST_AWAITED_SLOWDOWN}}},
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
    case_run(&(struct bench_case){
        .name = "pool/empty",
        .regime = &UNPINNED,
        .parties = 1,
        .turn = play_empty,
        .turn_ns = EMPTY_TURN_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .arguments = "kind=pool threads=pool",
                      .settings = "one thread submits, and then drains the pool"}},
        .figures = {{"tasks a second", "rate", "lull", .target = LEAST_EMPTY_TASKS_A_SECOND}}});
}
