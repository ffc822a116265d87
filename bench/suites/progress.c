/*
 * The `progress` suite: the cost of a pass that finds nothing to do, and of starting a large job.
 */
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MAX_TIMES_OPAL_PROGRESS 0.7
#define MAX_TIMES_FRESH_OPAL_PROGRESS 0.9
#define MAX_TIMES_UCP_WORKER_PROGRESS 0.8
#define MAX_TIMES_TWO_RANKS 2.0
#define MAX_TIMES_ONE_OF_EACH 1.2
#define MAX_STARTUP_NS 2e9

enum {
    MANY_RANKS = 256
};

static void add_engine(struct bench_case *spec, const char *name, const char *arguments,
                       const char *environment)
{
    case_add_subject(spec, (struct subject){name, "lull", .arguments = arguments,
                                            .environment = environment, .settings = environment});
}

static void add_peer(struct bench_case *spec, struct subject peer, const char *name,
                     const char *arguments, const char *settings)
{
    peer.name = name;
    peer.participants = 2;
    peer.arguments = arguments;
    peer.settings = settings;
    case_add_subject(spec, peer);
}

static void run_idle_pass(void)
{
    static const char FALLBACK[] = "LULL_CLOCK=monotonic";
    struct bench_case spec = {
        .name = "progress/idle",
        .regime = &REGIME_FREE,
        .participants = 1,
        .active = 1,
        .figures = {
            {"with pending", "time", "pending", "opal_progress", .target = MAX_TIMES_OPAL_PROGRESS},
            {"with pending, before traffic", "time", "pending", "opal_progress, fresh",
             .target = MAX_TIMES_FRESH_OPAL_PROGRESS},
            {"without", "time", "no pending", "ucp_worker_progress",
             .target = MAX_TIMES_UCP_WORKER_PROGRESS},
            {"with pending, fallback clock", "time", "pending, fallback",
             .against = "opal_progress"},
            {"without, fallback clock", "time", "no pending, fallback",
             .against = "ucp_worker_progress"}}};
    add_engine(&spec, "pending", "kind=engine-passes", NULL);
    add_engine(&spec, "no pending", "kind=engine-passes pending=0", NULL);
    add_engine(&spec, "pending, fallback", "kind=engine-passes", FALLBACK);
    add_engine(&spec, "no pending, fallback", "kind=engine-passes pending=0", FALLBACK);
    add_peer(&spec, peer_open_mpi(false), "opal_progress", "passes=1",
             "ob1 over shared memory, two ranks, after traffic");
    add_peer(&spec, peer_open_mpi(false), "opal_progress, fresh", "passes=1 traffic=0",
             "the same, before any traffic");
    add_peer(&spec, peer_ucx(false), "ucp_worker_progress", "passes=1",
             "shared memory, UCS_THREAD_MODE_MULTI");
    run_case(&spec);
}

static void run_many_timers(void)
{
    struct bench_case spec = {.name = "progress/timers",
                              .regime = &REGIME_FREE,
                              .participants = 1,
                              .figures = {{"10,000 timers and 1,000 descriptors", "time", "many",
                                           "one of each", .target = MAX_TIMES_ONE_OF_EACH}}};
    add_engine(&spec, "many", "kind=engine-passes timers=10000 descriptors=1000", NULL);
    add_engine(&spec, "one of each", "kind=engine-passes timers=1 descriptors=1", NULL);
    run_case(&spec);
}

static void run_many_ranks(void)
{
    run_case(&(struct bench_case){
        .name = "progress/256-ranks",
        .regime = &REGIME_FREE,
        .participants = 1,
        .active = 1,
        .subjects = {{"256 ranks", "lull", .launch = LAUNCH_RANKS, .participants = MANY_RANKS,
                      .arguments = "kind=job-passes", .settings = "after all-to-all traffic"},
                     {"2 ranks", "lull", .launch = LAUNCH_RANKS, .participants = 2,
                      .arguments = "kind=job-passes"}},
        .figures = {
            {"an idle pass", "time", "256 ranks", "2 ranks", .target = MAX_TIMES_TWO_RANKS}}});
}

static bool restart(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    (void)spec;
    if (!session_stop(session))
        return false;
    uint64_t start = bench_now();
    if (!session_start(session))
        return false;
    trial_record(metrics, "startup", (double)(bench_now() - start));
    return true;
}

static void run_startup(void)
{
    run_case(&(struct bench_case){
        .name = "progress/startup",
        .regime = &REGIME_CROWDED,
        .participants = MANY_RANKS,
        .trial = restart,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-idle",
                      .settings = "from the first fork until the last rank has joined"}},
        .figures = {{"starting 256 ranks", "startup", "lull", .target = MAX_STARTUP_NS}}});
}

void suite_progress(void)
{
    run_idle_pass();
    run_many_timers();
    run_many_ranks();
    run_startup();
}
