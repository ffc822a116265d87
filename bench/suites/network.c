/*
 * The `network` suite: a job over libfabric's tcp provider on loopback, with each rank as a host.
 */
#include "harness/participant/channel.h"
#include "harness/trial.h"
#include "suites/peers.h"
#include "suites/suites.h"

#define MAX_TIMES_FI_PINGPONG 1.1
#define MIN_TIMES_OPEN_MPI_RATE 1.5
#define MIN_TIMES_OPEN_MPI_BANDWIDTH 0.95
#define MAX_IDLE_PERCENT 0.5

enum {
    TRIAL_MS = 40,
    IDLE_MS = 300
};

static void run_latency(void)
{
    run_case(&(struct bench_case){
        .name = "network/latency",
        .regime = &REGIME_FREE,
        .participants = 2,
        .load = "size=8",
        .trial_ns = TRIAL_MS * BENCH_MS,
        .subjects = {peer_lull_on_tcp("kind=job-messages"),
                     {"fi_pingpong", "peer", "fi_pingpong",
                      .environment = "FI_TCP_IFACE=lo IPATH_NO_BACKTRACE=1",
                      .settings = "-p tcp -e rdm, started for each trial and timed by itself"},
                     peer_open_mpi_tcp()},
        .figures = {
            {"against fi_pingpong", "time", "lull", "fi_pingpong", .target = MAX_TIMES_FI_PINGPONG},
            {"against Open MPI", "time", "lull", .against = "Open MPI"}}});
}

static void run_window(const char *name, const char *metric, size_t size, double target)
{
    struct bench_case spec = {
        .regime = &REGIME_FREE,
        .participants = 2,
        .trial_ns = TRIAL_MS * BENCH_MS,
        .keeps_subjects = true,
        .subjects = {peer_lull_on_tcp("kind=job-messages"), peer_open_mpi_tcp()},
        .figures = {{"against Open MPI", metric, "lull", "peer", .target = target}}};
    case_set_name(&spec, "network/%s/%s", metric, name);
    bench_append(spec.load, sizeof spec.load, "size=%zu window=%d", size, CHANNEL_MAX_WINDOW);
    run_case(&spec);
}

/* The CPU time of the whole process counts, since a provider may have threads of its own. */
static bool run_idle_trial(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "wait", spec->trial_ns))
        return false;
    trial_record(metrics, "cpu",
                 100 * (double)session_aggregate(session, "process").max / trial_wall_ns(session));
    return true;
}

static void run_idle(const char *name, const char *arguments)
{
    struct bench_case spec = {
        .regime = &REGIME_FREE,
        .participants = 2,
        .trial = run_idle_trial,
        .trial_ns = IDLE_MS * BENCH_MS,
        .subjects = {peer_lull_on_tcp(arguments)},
        .figures = {{"the busier rank's CPU use", "cpu", "lull", .target = MAX_IDLE_PERCENT}}};
    case_set_name(&spec, "network/%s", name);
    run_case(&spec);
}

void suite_network(void)
{
    run_latency();
    run_window("8B", "rate", 8, MIN_TIMES_OPEN_MPI_RATE);
    run_window("1MiB", "bandwidth", 1 << 20, MIN_TIMES_OPEN_MPI_BANDWIDTH);
    run_idle("idle", "kind=job-idle traffic=1");
    run_idle("idle-segments", "kind=job-idle traffic=1 segment=4096");
}
