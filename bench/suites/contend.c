/* Threads that share one queue, and what the progress thread costs and gives. */
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"

#include <string.h>

#define MOST_TIMES_ALONE 1.5
#define MOST_TIMES_UNSERIALIZED 1.0
#define MOST_TIMES_WITHOUT_THREAD 1.05
#define MOST_TIMES_A_FUTEX 2.0

enum {
    MOST_ACTIVE = 2,
    MOST_PASSIVE = 7,
    CROWD_TURN_MS = 30,
    /* Long enough to hold many of the progress thread's looks at the application. */
    BESIDE_TURN_MS = 50,
    REQUEST_TURN_MS = 50
};

static const struct {
    const char *name;
    const char *arguments;
    const char *environment;
} SHARERS[] = {
    {"serialized", NULL, "LULL_POLL_MODE=serialized"},
    {"unserialized", NULL, "LULL_POLL_MODE=unserialized"},
    {"thread, serialized", "thread=1", "LULL_POLL_MODE=serialized"},
    {"thread, exclusive", "thread=1", "LULL_POLL_MODE=exclusive"},
    {"thread, unserialized", "thread=1", "LULL_POLL_MODE=unserialized"},
    {"alone", "alone=1", "LULL_POLL_MODE=serialized"},
};

static struct bench_case crowd_case(const char *prefix, const char *manner, unsigned active,
                                    unsigned passive)
{
    struct bench_case description = {.regime = &REGIME_CROWDED,
                                     .parties = 1 + MOST_ACTIVE + MOST_PASSIVE,
                                     .active = 1 + active + passive,
                                     .turn_ns = CROWD_TURN_MS * BENCH_MS,
                                     .keeps_subjects = true};
    case_name(&description, "%s/%s/%u+%u", prefix, manner, active, passive);
    words_append(description.load, sizeof description.load, "active=%u manner=%s", active, manner);
    return description;
}

static void run_messages(const char *manner, unsigned active, unsigned passive)
{
    /* The target is for one thread that works; a passive one that never waits needs a CPU. */
    bool waits = strcmp(manner, "poll") != 0;
    bool shares_queue = strcmp(manner, "barrier") != 0;
    struct bench_case description = crowd_case("contend", manner, active, passive);
    case_add_figure(&description,
                    (struct figure){"a round trip, to its time alone", "time", "serialized",
                                    "alone",
                                    .target = active == 1 && waits ? MOST_TIMES_ALONE : 0});
    case_add_figure(
        &description,
        (struct figure){"to serialisation off", "time", "serialized", "unserialized",
                        .target = active == 1 && shares_queue ? MOST_TIMES_UNSERIALIZED : 0});
    for (size_t i = 0; i < BENCH_COUNT(SHARERS); i++)
        case_add_subject(&description, (struct subject){SHARERS[i].name, "lull", "lull-contend",
                                                        .arguments = SHARERS[i].arguments,
                                                        .environment = SHARERS[i].environment});
    case_run(&description);
}

/* On one host an access is a plain copy, so only the network's can contend. */
static void run_accesses(const char *manner, unsigned active, unsigned passive)
{
    static const char *const WAYS[][2] = {{"serialized", "kind=job-accesses"},
                                          {"thread, serialized", "kind=job-accesses thread=1"},
                                          {"alone", "kind=job-accesses alone=1"}};
    struct bench_case description = crowd_case("contend/put-get", manner, active, passive);
    case_add_figure(&description, (struct figure){"an access, to its time alone", "time",
                                                  "serialized", .against = "alone"});
    for (size_t i = 0; i < BENCH_COUNT(WAYS); i++)
        case_add_subject(&description, (struct subject){WAYS[i][0], "lull", .arguments = WAYS[i][1],
                                                        .environment = PEER_LULL_ON_TCP});
    case_run(&description);
}

static void sweep(void (*run)(const char *manner, unsigned active, unsigned passive))
{
    static const char *const MANNERS[] = {"block", "poll", "barrier"};
    unsigned most_active = case_is_quick() ? 1 : MOST_ACTIVE;
    for (size_t i = 0; i < BENCH_COUNT(MANNERS); i++)
        for (unsigned active = 1; active <= most_active; active++)
            for (unsigned passive = 1; passive <= MOST_PASSIVE; passive = 2 * passive + 1)
                run(MANNERS[i], active, passive);
}

static void run_beside(const char *name, unsigned active, const char *with, const char *without)
{
    struct bench_case description = {
        .regime = &REGIME_FREE,
        .parties = active,
        .turn_ns = BESIDE_TURN_MS * BENCH_MS,
        .subjects = {{"progress thread", "lull", .launch = LAUNCH_RANKS, .arguments = with},
                     {"none", "lull", .launch = LAUNCH_RANKS, .arguments = without}},
        .figures = {{"its cost to the application", "time", "progress thread", "none",
                     .target = MOST_TIMES_WITHOUT_THREAD}}};
    case_name(&description, "contend/thread/%s", name);
    case_run(&description);
}

static bool time_requests(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (!session_play(session, owner, "ask", owner->turn_ns))
        return false;
    turn_record(metrics, "time", (double)session_tally(session, "mean").most);
    turn_record(metrics, "p50", (double)session_tally(session, "p50").most);
    turn_record(metrics, "p99", (double)session_tally(session, "p99").most);
    return true;
}

static void run_requests(void)
{
    case_run(&(struct bench_case){
        .name = "contend/thread/request",
        .regime = &REGIME_FREE,
        .parties = 2,
        .turn = time_requests,
        .turn_ns = REQUEST_TURN_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS, .arguments = "kind=job-requests",
                      .settings = "the progress thread of a rank that computes answers"},
                     {"futex", "fixed", .arguments = "kind=futex-requests",
                      .settings =
                          "a third thread wakes and sets a flag, on which the asker spins"}},
        .figures = {{"the median answer", "p50", "lull", "futex", .target = MOST_TIMES_A_FUTEX},
                    {"the mean answer", "time", "lull", "futex", .target = MOST_TIMES_A_FUTEX}}});
}

void suite_contend(void)
{
    sweep(run_messages);
    sweep(run_accesses);
    run_beside("messages", 2, "kind=job-requests busy=1", "kind=job-requests busy=1 thread=0");
    run_beside("passes", 1, "kind=job-passes thread=1", "kind=job-passes");
    run_requests();
}
