/*
 * The `latency`, `rate` and `bandwidth` suites, with the sizes and windows of the OSU benchmarks.
 */
#include "harness/host.h"
#include "harness/participant/channel.h"
#include "suites/peers.h"
#include "suites/regret.h"

#define MAX_TIMES_PEERS_LATENCY 0.6
#define MAX_TIMES_FLAG 1.4
#define MIN_TIMES_PEERS_RATE 4.0
#define MIN_TIMES_OPEN_MPI_BANDWIDTH 1.0

enum {
    /* The size to which the latency and rate targets apply. */
    TARGET_BYTES = 8,
    /* Every build of GASNet-EX accepts a medium message of this size. */
    MAX_ACTIVE_MESSAGE_BYTES = 2048,
    /* Below its eager limit, Open MPI copies twice in any case. */
    MIN_SINGLE_COPY_BYTES = 4096,
    SWEEP_TRIAL_MS = 8
};

static size_t first_size(void)
{
    return run_is_quick() ? TARGET_BYTES : 1;
}

/* The sizes are every power of two or, in a quick run, 8 bytes, 2 KiB and 512 KiB. */
static size_t next_size(size_t size)
{
    return size * (run_is_quick() ? 256 : 2);
}

static struct bench_case sized_case(const char *prefix, size_t size, const struct regime *regime)
{
    struct bench_case spec = {
        .regime = regime,
        .participants = 2,
        .keeps_subjects = true,
        .trial_ns = size == TARGET_BYTES || regime != &REGIME_FREE ? 0 : SWEEP_TRIAL_MS * BENCH_MS,
        .subjects = {regret_lull(PRIMITIVE_JOB)}};
    if (size >= 1 << 20)
        case_set_name(&spec, "%s/%zuMiB", prefix, size >> 20);
    else if (size >= 1 << 10)
        case_set_name(&spec, "%s/%zuKiB", prefix, size >> 10);
    else
        case_set_name(&spec, "%s/%zuB", prefix, size);
    bench_append(spec.load, sizeof spec.load, "size=%zu", size);

    bool yields = regime != &REGIME_FREE;
    case_add_subject(&spec, peer_open_mpi(yields));
    if (size >= MIN_SINGLE_COPY_BYTES)
        case_add_subject(&spec, peer_open_mpi_copying(yields));
    return spec;
}

static void add_active_message_peers(struct bench_case *spec, size_t size)
{
    if (size > MAX_ACTIVE_MESSAGE_BYTES)
        return;
    bool yields = spec->regime != &REGIME_FREE;
    case_add_subject(spec, peer_ucx(yields));
    case_add_subject(spec, peer_gasnet(yields));
}

static void add_peer_figure(struct bench_case *spec, const char *metric, double target)
{
    case_add_figure(
        spec, (struct figure){"against the best peer", metric, "lull", "peer", .target = target});
}

static void add_window(struct bench_case *spec)
{
    bench_append(spec->load, sizeof spec->load, " window=%d", CHANNEL_MAX_WINDOW);
}

void suite_latency(void)
{
    for (size_t size = first_size(); size <= CHANNEL_MAX_BYTES; size = next_size(size)) {
        struct bench_case spec = sized_case("latency", size, &REGIME_FREE);
        spec.has_tail = true;
        add_active_message_peers(&spec, size);
        add_peer_figure(&spec, "time", size == TARGET_BYTES ? MAX_TIMES_PEERS_LATENCY : 0);
        if (size == TARGET_BYTES) {
            struct subject flag = regret_baseline(PRIMITIVE_JOB, POLICY_SPIN);
            flag.name = "bare flag";
            flag.arguments = "kind=fixed-flags policy=spin";
            case_add_subject(&spec, flag);
            case_add_figure(&spec, (struct figure){"against the bare flag", "time", "lull",
                                                   flag.name, .target = MAX_TIMES_FLAG});
        }
        run_case(&spec);
    }
}

static void run_rate(const char *prefix, size_t size, unsigned pairs)
{
    bool has_enough_cpus = pairs == 1 || 2 * pairs <= host_cpus();
    struct bench_case spec =
        sized_case(prefix, size, has_enough_cpus ? &REGIME_FREE : &REGIME_CROWDED);
    spec.participants = 2 * pairs;
    if (!has_enough_cpus && size != TARGET_BYTES)
        spec.trial_ns = 2 * SWEEP_TRIAL_MS * BENCH_MS;
    add_window(&spec);
    add_active_message_peers(&spec, size);
    add_peer_figure(&spec, "rate",
                    has_enough_cpus && size == TARGET_BYTES ? MIN_TIMES_PEERS_RATE : 0);
    run_case(&spec);
}

void suite_rate(void)
{
    /* The bandwidth suite covers larger messages from one pair: the rate is bandwidth over size. */
    for (size_t size = first_size(); size <= MAX_ACTIVE_MESSAGE_BYTES; size = next_size(size))
        run_rate("rate/one", size, 1);
    for (size_t size = first_size(); size <= CHANNEL_MAX_BYTES; size = next_size(size))
        run_rate("rate/several", size, host_cpus() >= 4 ? host_cpus() / 2 : 2);
}

static void run_bandwidth(const char *prefix, size_t min_size, const char *load)
{
    for (size_t size = first_size(); size <= CHANNEL_MAX_BYTES; size = next_size(size)) {
        struct bench_case spec = sized_case(prefix, size, &REGIME_FREE);
        add_window(&spec);
        bench_append(spec.load, sizeof spec.load, "%s", load);
        add_peer_figure(&spec, "bandwidth", MIN_TIMES_OPEN_MPI_BANDWIDTH);
        if (size >= min_size)
            run_case(&spec);
    }
}

void suite_bandwidth(void)
{
    run_bandwidth("bandwidth/ends", 1, "");
    /* For messages of up to one cache line, reading every line is the same as reading the ends. */
    run_bandwidth("bandwidth/read", 128, " read=1");
}
