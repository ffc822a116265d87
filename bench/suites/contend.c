/*
 * The `contend` suite: threads that share one queue, and the cost and benefit of a progress thread.
 */
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"

#include <string.h>

#define MAX_TIMES_ALONE 1.5
#define MAX_TIMES_UNSERIALIZED 1.0
#define MAX_TIMES_WITHOUT_THREAD 1.05
#define MAX_TIMES_FUTEX 2.0

enum {
    MAX_ACTIVE = 2,
    MAX_PASSIVE = 7,
    CONTENTION_TRIAL_MS = 30,
    /* This is long enough for the progress thread to check on the application many times. */
    OVERHEAD_TRIAL_MS = 50,
    REQUEST_TRIAL_MS = 50
};

static const struct {
    const char *name;
    const char *arguments;
    const char *environment;
} CONFIGURATIONS[] = {
    {"serialized", NULL, "LULL_POLL_MODE=serialized"},
    {"unserialized", NULL, "LULL_POLL_MODE=unserialized"},
    {"thread, serialized", "thread=1", "LULL_POLL_MODE=serialized"},
    {"thread, exclusive", "thread=1", "LULL_POLL_MODE=exclusive"},
    {"thread, unserialized", "thread=1", "LULL_POLL_MODE=unserialized"},
    {"alone", "alone=1", "LULL_POLL_MODE=serialized"},
};

static struct bench_case contention_case(const char *prefix, const char *behaviour, unsigned active,
                                         unsigned passive)
{
    struct bench_case spec = {.regime = &REGIME_CROWDED,
                              .participants = 1 + MAX_ACTIVE + MAX_PASSIVE,
                              .active = 1 + active + passive,
                              .trial_ns = CONTENTION_TRIAL_MS * BENCH_MS,
                              .keeps_subjects = true};
    case_set_name(&spec, "%s/%s/%u+%u", prefix, behaviour, active, passive);
    bench_append(spec.load, sizeof spec.load, "active=%u passive=%s", active, behaviour);
    return spec;
}

static void run_messages(const char *behaviour, unsigned active, unsigned passive)
{
    /*
     * The targets apply only with one active thread. Passive threads that poll need CPUs of their
     * own, so those cases have no target against the time alone.
     */
    bool waits = strcmp(behaviour, "poll") != 0;
    bool shares_queue = strcmp(behaviour, "barrier") != 0;
    struct bench_case spec = contention_case("contend", behaviour, active, passive);
    case_add_figure(&spec,
                    (struct figure){"a round trip, to its time alone", "time", "serialized",
                                    "alone", .target = active == 1 && waits ? MAX_TIMES_ALONE : 0});
    case_add_figure(
        &spec, (struct figure){"to serialisation off", "time", "serialized", "unserialized",
                               .target = active == 1 && shares_queue ? MAX_TIMES_UNSERIALIZED : 0});
    for (size_t i = 0; i < BENCH_COUNT(CONFIGURATIONS); i++)
        case_add_subject(&spec, (struct subject){CONFIGURATIONS[i].name, "lull", "lull-contend",
                                                 .arguments = CONFIGURATIONS[i].arguments,
                                                 .environment = CONFIGURATIONS[i].environment});
    run_case(&spec);
}

/* On one host a put or a get is a plain copy, so only accesses over the network can contend. */
static void run_accesses(const char *behaviour, unsigned active, unsigned passive)
{
    static const char *const VARIANTS[][2] = {{"serialized", "kind=job-accesses"},
                                              {"thread, serialized", "kind=job-accesses thread=1"},
                                              {"alone", "kind=job-accesses alone=1"}};
    struct bench_case spec = contention_case("contend/put-get", behaviour, active, passive);
    case_add_figure(&spec, (struct figure){"an access, to its time alone", "time", "serialized",
                                           .against = "alone"});
    for (size_t i = 0; i < BENCH_COUNT(VARIANTS); i++)
        case_add_subject(&spec,
                         (struct subject){VARIANTS[i][0], "lull", .arguments = VARIANTS[i][1],
                                          .environment = PEER_LULL_ON_TCP});
    run_case(&spec);
}

static void sweep(void (*run)(const char *behaviour, unsigned active, unsigned passive))
{
    static const char *const BEHAVIOURS[] = {"block", "poll", "barrier"};
    unsigned max_active = run_is_quick() ? 1 : MAX_ACTIVE;
    for (size_t i = 0; i < BENCH_COUNT(BEHAVIOURS); i++)
        for (unsigned active = 1; active <= max_active; active++)
            for (unsigned passive = 1; passive <= MAX_PASSIVE; passive = 2 * passive + 1)
                run(BEHAVIOURS[i], active, passive);
}

static void run_thread_overhead(const char *name, unsigned active, const char *with,
                                const char *without)
{
    struct bench_case spec = {
        .regime = &REGIME_FREE,
        .participants = active,
        .trial_ns = OVERHEAD_TRIAL_MS * BENCH_MS,
        .subjects = {{"progress thread", "lull", .launch = LAUNCH_RANKS, .arguments = with},
                     {"none", "lull", .launch = LAUNCH_RANKS, .arguments = without}},
        .figures = {{"its cost to the application", "time", "progress thread", "none",
                     .target = MAX_TIMES_WITHOUT_THREAD}}};
    case_set_name(&spec, "contend/thread/%s", name);
    run_case(&spec);
}

static bool time_requests(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "request", spec->trial_ns))
        return false;
    trial_record(metrics, "time", (double)session_aggregate(session, "mean").max);
    trial_record(metrics, "p50", (double)session_aggregate(session, "p50").max);
    trial_record(metrics, "p99", (double)session_aggregate(session, "p99").max);
    return true;
}

static void run_requests(void)
{
    run_case(&(struct bench_case){
        .name = "contend/thread/request",
        .regime = &REGIME_FREE,
        .participants = 2,
        .trial = time_requests,
        .trial_ns = REQUEST_TRIAL_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-requests",
                      .settings = "the progress thread of a rank that computes answers"},
                     {"futex", "fixed", .arguments = "kind=futex-requests",
                      .settings =
                          "a third thread wakes and sets a flag, on which the requester spins"}},
        .figures = {{"the median answer", "p50", "lull", "futex", .target = MAX_TIMES_FUTEX},
                    {"the mean answer", "time", "lull", "futex", .target = MAX_TIMES_FUTEX}}});
}

void suite_contend(void)
{
    sweep(run_messages);
    sweep(run_accesses);
    run_thread_overhead("messages", 2, "kind=job-requests busy=1",
                        "kind=job-requests busy=1 thread=0");
    run_thread_overhead("passes", 1, "kind=job-passes thread=1", "kind=job-passes");
    run_requests();
}
