/* Each adapter beside a bare loop on the same queue, and at rest. bench/adapters has the programs.
 */
#include "harness/trial.h"
#include "suites/suites.h"

#define MOST_TIMES_A_BARE_LOOP 1.1
#define MOST_IDLE_PERCENT 0.5

enum {
    TRAFFIC_MS = 5,
    REST_MS = 200
};

struct queue {
    const char *name;
    const char *program;
    const char *settings;
    const char *in_lull;
    const char *bare;
    bool signals;
    /* A bare loop on a queue that cannot signal, where the library then does less. */
    const char *bare_and_silent;
};

static const struct queue QUEUES[] = {
    {"ofi-tcp", "lull-ofi", "libfabric's tcp provider on loopback", NULL, "drive=spin", true,
     "drive=spin signals=0"},
    {"ofi-shm", "lull-ofi", "libfabric's shm provider, which cannot signal", "provider=shm",
     "provider=shm drive=spin", false, NULL},
    {"ucx", "lull-ucx", "active messages over shared memory", NULL, "drive=spin", true,
     "drive=spin signals=0"},
    {"uring", "lull-uring", "IORING_OP_MSG_RING between two rings", NULL, "drive=spin", true, NULL},
};

static struct subject in_lull(const struct queue *queue)
{
    return (struct subject){"lull", "lull", queue->program, .arguments = queue->in_lull,
                            .settings = queue->settings};
}

static void run_pingpong(const struct queue *queue)
{
    struct bench_case description = {
        .regime = &REGIME_FREE,
        .parties = 2,
        .has_tail = true,
        .subjects = {in_lull(queue), {"spin", "fixed", queue->program, .arguments = queue->bare}},
        .figures = {{"one way", "time", "lull", "spin", .target = MOST_TIMES_A_BARE_LOOP}}};
    case_name(&description, "adapters/%s", queue->name);
    if (queue->bare_and_silent != NULL)
        case_add_subject(&description,
                         (struct subject){"spin, no wake-ups", "reference", queue->program,
                                          .arguments = queue->bare_and_silent,
                                          .settings = "on a queue made without a descriptor"});
    case_run(&description);
}

/* Some descriptors stay readable only after their first message. */
static bool rest_after_traffic(const struct bench_case *owner, struct session *session,
                               json_t *metrics)
{
    return session_play(session, owner, "mean", TRAFFIC_MS * BENCH_MS) &&
           turn_idle(owner, session, owner->turn_ns, metrics);
}

static void run_rest(const struct queue *queue)
{
    struct bench_case description = {
        .regime = &REGIME_IDLE,
        .parties = 2,
        .turn = rest_after_traffic,
        .turn_ns = REST_MS * BENCH_MS,
        .subjects = {in_lull(queue)},
        .figures = {{"CPU use after traffic", "cpu", "lull",
                     .target = queue->signals ? MOST_IDLE_PERCENT : 0}}};
    case_name(&description, "adapters/%s/idle", queue->name);
    case_run(&description);
}

void suite_adapters(void)
{
    for (size_t i = 0; i < BENCH_COUNT(QUEUES); i++) {
        run_pingpong(&QUEUES[i]);
        run_rest(&QUEUES[i]);
    }
}
