/* The cost of a pass that finds nothing to do. */
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MOST_TIMES_OPAL_PROGRESS 0.6
#define MOST_TIMES_UCP_WORKER_PROGRESS 0.8
#define MOST_TIMES_TWO_RANKS 2.0
#define MOST_TIMES_ONE_OF_EACH 1.2
#define MOST_STARTUP_NS 2e9

enum {
    MANY_RANKS = 256
};

static void add_engine(struct bench_case *description, const char *name, const char *arguments,
                       const char *environment)
{
    case_add_subject(description,
                     (struct subject){name, "lull", .arguments = arguments,
                                      .environment = environment, .settings = environment});
}

static void add_peer(struct bench_case *description, struct subject peer, const char *name,
                     const char *settings)
{
    peer.name = name;
    peer.parties = 2;
    peer.arguments = "passes=1";
    peer.settings = settings;
    case_add_subject(description, peer);
}

static void run_idle_pass(void)
{
    static const char FALLBACK[] = "LULL_CLOCK=monotonic";
    struct bench_case description = {
        .name = "progress/idle",
        .regime = &REGIME_FREE,
        .parties = 1,
        .active = 1,
        .figures = {{"with pending", "time", "pending", "opal_progress",
                     .target = MOST_TIMES_OPAL_PROGRESS},
                    {"without", "time", "no pending", "ucp_worker_progress",
                     .target = MOST_TIMES_UCP_WORKER_PROGRESS},
                    {"with pending, fallback clock", "time", "pending, fallback",
                     .against = "opal_progress"},
                    {"without, fallback clock", "time", "no pending, fallback",
                     .against = "ucp_worker_progress"}}};
    add_engine(&description, "pending", "kind=engine-passes", NULL);
    add_engine(&description, "no pending", "kind=engine-passes pending=0", NULL);
    add_engine(&description, "pending, fallback", "kind=engine-passes", FALLBACK);
    add_engine(&description, "no pending, fallback", "kind=engine-passes pending=0", FALLBACK);
    add_peer(&description, peer_open_mpi(false), "opal_progress",
             "ob1 over shared memory, two ranks, after traffic");
    add_peer(&description, peer_ucx(false), "ucp_worker_progress",
             "shared memory, UCS_THREAD_MODE_MULTI");
    case_run(&description);
}

static void run_many_timers(void)
{
    struct bench_case description = {
        .name = "progress/timers",
        .regime = &REGIME_FREE,
        .parties = 1,
        .figures = {{"10,000 timers and 1,000 descriptors", "time", "many", "one of each",
                     .target = MOST_TIMES_ONE_OF_EACH}}};
    add_engine(&description, "many", "kind=engine-passes timers=10000 descriptors=1000", NULL);
    add_engine(&description, "one of each", "kind=engine-passes timers=1 descriptors=1", NULL);
    case_run(&description);
}

static void run_many_ranks(void)
{
    case_run(&(struct bench_case){
        .name = "progress/256-ranks",
        .regime = &REGIME_FREE,
        .parties = 1,
        .active = 1,
        .subjects = {{"256 ranks", "lull", .launch = LAUNCH_RANKS, .parties = MANY_RANKS,
                      .arguments = "kind=job-passes", .settings = "after all-to-all traffic"},
                     {"2 ranks", "lull", .launch = LAUNCH_RANKS, .parties = 2,
                      .arguments = "kind=job-passes"}},
        .figures = {
            {"an idle pass", "time", "256 ranks", "2 ranks", .target = MOST_TIMES_TWO_RANKS}}});
}

static bool restart(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    (void)owner;
    if (!session_stop(session))
        return false;
    uint64_t start = bench_now();
    if (!session_start(session))
        return false;
    turn_record(metrics, "startup", (double)(bench_now() - start));
    return true;
}

static void run_startup(void)
{
    case_run(&(struct bench_case){
        .name = "progress/startup",
        .regime = &REGIME_CROWDED,
        .parties = MANY_RANKS,
        .turn = restart,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-at-rest",
                      .settings = "from the first fork until the last rank has joined"}},
        .figures = {{"starting 256 ranks", "startup", "lull", .target = MOST_STARTUP_NS}}});
}

void suite_progress(void)
{
    run_idle_pass();
    run_many_timers();
    run_many_ranks();
    run_startup();
}
