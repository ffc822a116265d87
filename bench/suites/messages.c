/* Latency, message rate and bandwidth, at the sizes and windows of the OSU benchmarks. */
#include "harness/host.h"
#include "harness/participant/channel.h"
#include "suites/peers.h"
#include "suites/regret.h"

#define MOST_TIMES_THE_PEERS_LATENCY 0.8
#define MOST_TIMES_THE_FLAG 1.4
#define LEAST_TIMES_THE_PEERS_RATE 3.0
#define LEAST_TIMES_OPEN_MPI_BANDWIDTH 1.0

enum {
    TARGET_BYTES = 8,
    /* Every build of GASNet-EX takes this much in a medium message. */
    MOST_ACTIVE_MESSAGE_BYTES = 2048,
    /* Below its eager limit, Open MPI copies twice in any case. */
    LEAST_SINGLE_COPY_BYTES = 4096,
    SWEEP_TURN_MS = 8
};

static size_t first_size(void)
{
    return case_is_quick() ? TARGET_BYTES : 1;
}

/* Every power of two or, in a quick run, 8 bytes, 2 KiB and 512 KiB. */
static size_t next_size(size_t size)
{
    return size * (case_is_quick() ? 256 : 2);
}

static struct bench_case sized_case(const char *prefix, size_t size, const struct regime *regime)
{
    struct bench_case description = {
        .regime = regime,
        .parties = 2,
        .keeps_subjects = true,
        .turn_ns = size == TARGET_BYTES || regime != &REGIME_FREE ? 0 : SWEEP_TURN_MS * BENCH_MS,
        .subjects = {regret_lull(WAITING_JOB)}};
    if (size >= 1 << 20)
        case_name(&description, "%s/%zuMiB", prefix, size >> 20);
    else if (size >= 1 << 10)
        case_name(&description, "%s/%zuKiB", prefix, size >> 10);
    else
        case_name(&description, "%s/%zuB", prefix, size);
    words_append(description.load, sizeof description.load, "size=%zu", size);

    bool yields = regime != &REGIME_FREE;
    case_add_subject(&description, peer_open_mpi(yields));
    if (size >= LEAST_SINGLE_COPY_BYTES)
        case_add_subject(&description, peer_open_mpi_copying(yields));
    return description;
}

static void add_active_message_peers(struct bench_case *description, size_t size)
{
    if (size > MOST_ACTIVE_MESSAGE_BYTES)
        return;
    bool yields = description->regime != &REGIME_FREE;
    case_add_subject(description, peer_ucx(yields));
    case_add_subject(description, peer_gasnet(yields));
}

static void add_peer_figure(struct bench_case *description, const char *metric, double target)
{
    case_add_figure(description, (struct figure){"against the best peer", metric, "lull", "peer",
                                                 .target = target});
}

static void add_window(struct bench_case *description)
{
    words_append(description->load, sizeof description->load, " window=%d", LINK_MOST_WINDOW);
}

void suite_latency(void)
{
    for (size_t size = first_size(); size <= LINK_MOST_BYTES; size = next_size(size)) {
        struct bench_case description = sized_case("latency", size, &REGIME_FREE);
        description.has_tail = true;
        add_active_message_peers(&description, size);
        add_peer_figure(&description, "time",
                        size == TARGET_BYTES ? MOST_TIMES_THE_PEERS_LATENCY : 0);
        if (size == TARGET_BYTES) {
            struct subject flag = regret_baseline(WAITING_JOB, POLICY_SPIN);
            flag.name = "bare flag";
            case_add_subject(&description, flag);
            case_add_figure(&description,
                            (struct figure){"against the bare flag", "time", "lull", flag.name,
                                            .target = MOST_TIMES_THE_FLAG});
        }
        case_run(&description);
    }
}

static void run_rate(const char *prefix, size_t size, unsigned pairs)
{
    bool has_room = pairs == 1 || 2 * pairs <= host_cpus();
    struct bench_case description =
        sized_case(prefix, size, has_room ? &REGIME_FREE : &REGIME_CROWDED);
    description.parties = 2 * pairs;
    if (!has_room && size != TARGET_BYTES)
        description.turn_ns = 2 * SWEEP_TURN_MS * BENCH_MS;
    add_window(&description);
    add_active_message_peers(&description, size);
    add_peer_figure(&description, "rate",
                    has_room && size == TARGET_BYTES ? LEAST_TIMES_THE_PEERS_RATE : 0);
    case_run(&description);
}

void suite_rate(void)
{
    /* For larger messages from one pair, the rate is the bandwidth suite's over the size. */
    for (size_t size = first_size(); size <= MOST_ACTIVE_MESSAGE_BYTES; size = next_size(size))
        run_rate("rate/one", size, 1);
    for (size_t size = first_size(); size <= LINK_MOST_BYTES; size = next_size(size))
        run_rate("rate/several", size, host_cpus() >= 4 ? host_cpus() / 2 : 2);
}

static void run_bandwidth(const char *prefix, size_t least, const char *load)
{
    for (size_t size = first_size(); size <= LINK_MOST_BYTES; size = next_size(size)) {
        struct bench_case description = sized_case(prefix, size, &REGIME_FREE);
        add_window(&description);
        words_append(description.load, sizeof description.load, "%s", load);
        add_peer_figure(&description, "bandwidth", LEAST_TIMES_OPEN_MPI_BANDWIDTH);
        if (size >= least)
            case_run(&description);
    }
}

void suite_bandwidth(void)
{
    run_bandwidth("bandwidth/ends", 1, "");
    /* Up to one cache line, the two are the same. */
    run_bandwidth("bandwidth/read", 128, " read=1");
}
