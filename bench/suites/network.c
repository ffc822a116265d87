/* A job over libfabric's tcp provider on loopback, where each rank counts as a host. */
#include "harness/participant/channel.h"
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MOST_TIMES_FI_PINGPONG 1.1
#define LEAST_TIMES_OPEN_MPI_RATE 1.5
#define LEAST_TIMES_OPEN_MPI_BANDWIDTH 0.9
#define MOST_IDLE_PERCENT 0.5

enum {
    TURN_MS = 40,
    REST_MS = 300
};

static void run_latency(void)
{
    case_run(&(struct bench_case){
        .name = "network/latency",
        .regime = &REGIME_FREE,
        .parties = 2,
        .load = "size=8",
        .turn_ns = TURN_MS * BENCH_MS,
        .subjects = {peer_lull_on_tcp("kind=job-messages"),
                     {"fi_pingpong", "peer", "fi_pingpong",
                      .environment = "FI_TCP_IFACE=lo IPATH_NO_BACKTRACE=1",
                      .settings = "-p tcp -e rdm, started for each turn, by its own clock"},
                     peer_open_mpi_tcp()},
        .figures = {{"against fi_pingpong", "time", "lull", "fi_pingpong",
                     .target = MOST_TIMES_FI_PINGPONG},
                    {"against Open MPI", "time", "lull", .against = "Open MPI"}}});
}

static void run_window(const char *name, const char *metric, size_t size, double target)
{
    struct bench_case description = {
        .regime = &REGIME_FREE,
        .parties = 2,
        .turn_ns = TURN_MS * BENCH_MS,
        .keeps_subjects = true,
        .subjects = {peer_lull_on_tcp("kind=job-messages"), peer_open_mpi_tcp()},
        .figures = {{"against Open MPI", metric, "lull", "peer", .target = target}}};
    case_name(&description, "network/%s/%s", metric, name);
    words_append(description.load, sizeof description.load, "size=%zu window=%d", size,
                 LINK_MOST_WINDOW);
    case_run(&description);
}

/* The whole process counts, since a provider may have threads of its own. */
static bool rest(const struct bench_case *owner, struct session *session, json_t *metrics)
{
    if (!session_play(session, owner, "rest", owner->turn_ns))
        return false;
    turn_record(metrics, "cpu",
                100 * (double)session_tally(session, "process").most / turn_wall_ns(session));
    return true;
}

static void run_rest(void)
{
    case_run(&(struct bench_case){
        .name = "network/idle",
        .regime = &REGIME_FREE,
        .parties = 2,
        .turn = rest,
        .turn_ns = REST_MS * BENCH_MS,
        .subjects = {peer_lull_on_tcp("kind=job-at-rest traffic=1")},
        .figures = {{"the busier rank's CPU use", "cpu", "lull", .target = MOST_IDLE_PERCENT}}});
}

void suite_network(void)
{
    run_latency();
    run_window("8B", "rate", 8, LEAST_TIMES_OPEN_MPI_RATE);
    run_window("1MiB", "bandwidth", 1 << 20, LEAST_TIMES_OPEN_MPI_BANDWIDTH);
    run_rest();
}
