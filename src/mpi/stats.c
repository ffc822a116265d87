#include "mpi/stats.h"

#include "clock/clock.h"
#include "mpi/idle.h"
#include "mpi/launcher.h"
#include "mpi/library.h"
#include "trace/trace.h"

#include <lull/counters.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
    const char *title;
    int rank;
    pid_t process;
    uint64_t start;
} stats;

/* Whole numbers, which no locale changes. */
static uint64_t milliseconds(uint64_t ns)
{
    return (ns + LULL_MS / 2) / LULL_MS;
}

/* One write, so that the ranks' lines stay whole. */
static void print(void)
{
    if (getpid() != stats.process) {
        return;
    }
    uint64_t yielding = lull_counter_read(LULL_COUNTER_YIELD_NS);
    uint64_t asleep = lull_counter_read(LULL_COUNTER_SLEEP_NS);
    /* The counter of spinning leaves out the waits that end before the policy is asked. */
    uint64_t spinning = lull_max(lull_mpi_idle_ns(), yielding + asleep) - yielding - asleep;
    dprintf(STDERR_FILENO,
            "lull: rank %d: spinning %" PRIu64 " ms, yielding %" PRIu64 " ms, asleep %" PRIu64
            " ms, of %" PRIu64 " ms; %" PRIu64 " yields, %" PRIu64 " sleeps, %" PRIu64
            " wake-ups sent; %u on this host; %s\n",
            stats.rank, milliseconds(spinning), milliseconds(yielding), milliseconds(asleep),
            milliseconds(lull_now() - stats.start), lull_counter_read(LULL_COUNTER_YIELDS),
            lull_counter_read(LULL_COUNTER_SLEEPS), lull_counter_read(LULL_COUNTER_WAKEUPS),
            atomic_load_explicit(&lull_board->ranks, memory_order_relaxed), stats.title);
}

bool lull_mpi_stats_start(const char *title)
{
    stats.title = title;
    stats.rank = lull_launcher_rank();
    stats.process = getpid();
    stats.start = lull_now();
    lull_mpi_keeps_time = true;
    return atexit(print) == 0;
}

static void read_probe(const struct lull_trace_probe *probe, void *arg)
{
    (void)arg;
    lull_trace_counters(probe, &(struct lull_trace_count){"waiting_ns", lull_mpi_idle_ns()}, 1);
}

void lull_mpi_stats_trace(void)
{
    static struct lull_trace_probe probe = {.part = "mpi", .read = read_probe};
    if (lull_tracing()) {
        lull_mpi_keeps_time = true;
        lull_trace_rank(lull_launcher_rank(), lull_launcher_size());
        lull_trace_probe_add(&probe);
    }
}

/* The preload's own counters, for lull's tool and tests of the same release. No part of the ABI. */
LULL_MPI_EXPORT uint64_t lull_private_mpi_counter(lull_counter counter);
uint64_t lull_private_mpi_counter(lull_counter counter)
{
    return lull_counter_read(counter);
}
