/*
 * The `adapters` suite: each adapter's ping-pong beside a bare loop on the same queue, and its CPU
 * use when idle. The subjects' programs are in bench/peers/adapters.
 */
#include "harness/trial.h"
#include "suites/suites.h"

#define MAX_TIMES_BARE_LOOP 1.1
#define MAX_IDLE_PERCENT 0.5
#define MAX_TIMES_UCX_WAITER 1.5

enum {
    TRAFFIC_MS = 5,
    IDLE_MS = 200
};

struct queue {
    const char *name;
    const char *program;
    const char *settings;
    /* The program's arguments for a run through lull's engine, and for a bare loop. */
    const char *in_lull;
    const char *bare;
    bool can_signal;
    /* The arguments for a bare loop on a queue that cannot signal, which saves its library work. */
    const char *bare_without_signals;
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
    struct bench_case spec = {
        .regime = &REGIME_FREE,
        .participants = 2,
        .has_tail = true,
        .subjects = {in_lull(queue), {"spin", "fixed", queue->program, .arguments = queue->bare}},
        .figures = {{"one way", "time", "lull", "spin", .target = MAX_TIMES_BARE_LOOP}}};
    case_set_name(&spec, "adapters/%s", queue->name);
    if (queue->bare_without_signals != NULL)
        case_add_subject(&spec,
                         (struct subject){"spin, no wake-ups", "reference", queue->program,
                                          .arguments = queue->bare_without_signals,
                                          .settings = "on a queue made without a descriptor"});
    run_case(&spec);
}

/* Traffic comes first because some descriptors become permanently readable after a message. */
static bool idle_after_traffic(const struct bench_case *spec, struct session *session,
                               json_t *metrics)
{
    return session_run(session, spec, "mean", TRAFFIC_MS * BENCH_MS) &&
           trial_run_idle(spec, session, spec->trial_ns, metrics);
}

static void run_idle(const struct queue *queue)
{
    struct bench_case spec = {.regime = &REGIME_IDLE,
                              .participants = 2,
                              .trial = idle_after_traffic,
                              .trial_ns = IDLE_MS * BENCH_MS,
                              .subjects = {in_lull(queue)},
                              .figures = {{"CPU use after traffic", "cpu", "lull",
                                           .target = queue->can_signal ? MAX_IDLE_PERCENT : 0}}};
    case_set_name(&spec, "adapters/%s/idle", queue->name);
    run_case(&spec);
}

void suite_adapters(void)
{
    for (size_t i = 0; i < BENCH_COUNT(QUEUES); i++) {
        run_pingpong(&QUEUES[i]);
        run_idle(&QUEUES[i]);
    }
    run_case(&(struct bench_case){
        .name = "adapters/sender",
        .regime = &REGIME_CROWDED,
        .participants = 1,
        .remark = "the time is that of a UCX send and any notify, beside a waiting thread.",
        .subjects = {{"lull", "lull", .program = "lull-ucx-sender"},
                     {"ucp_worker_wait", "reference", "lull-ucx-sender",
                      .arguments = "waiter=ucx"}},
        .figures = {
            {"a send", "time", "lull", "ucp_worker_wait", .target = MAX_TIMES_UCX_WAITER}}});
}
