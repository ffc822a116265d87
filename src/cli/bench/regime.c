#include "regime.h"

#include "host.h"
#include "party/basics.h"

#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>

const struct regime REGIME_FREE = {"free", CPU_EACH, .turn_ms = 16};
const struct regime REGIME_SHARED = {"shared", ONE_CPU, .turn_ms = 16};
const struct regime REGIME_NOISY = {"noisy", CPU_EACH, .is_noisy = true, .turn_ms = 60};
const struct regime REGIME_CROWDED = {"crowded", ANY_CPU, .turn_ms = 50};
const struct regime REGIME_CROWDED_NOISY = {"crowded-noisy", ANY_CPU, .is_noisy = true,
                                            .turn_ms = 60};
const struct regime REGIME_IDLE = {"idle", CPU_EACH, .is_idle = true, .turn_ms = 100};
const struct regime REGIME_QUOTA = {"quota", CPU_EACH, .turn_ms = 100};

enum {
    STEPS_A_PIECE = 2000
};

struct neighbour {
    alignas(BENCH_LINE_BYTES) _Atomic uint64_t pieces;
    pid_t pid;
};

static struct neighbour *neighbours;
static bool has_noise;

bool regime_fits(const struct regime *regime, unsigned parties)
{
    return regime->placement != CPU_EACH || regime->is_idle || parties <= host_cpus();
}

void regime_confine(const struct regime *regime)
{
    host_bind(0, 0, regime->placement == ONE_CPU ? 1 : host_cpus());
}

void regime_place(const struct regime *regime, unsigned party, pid_t thread)
{
    if (regime->placement == ANY_CPU)
        host_bind(thread, 0, host_cpus());
    else
        host_bind(thread, regime->placement == ONE_CPU ? 0 : party, 1);
}

static void start_neighbour(unsigned cpu)
{
    struct neighbour *self = &neighbours[cpu];
    pid_t child = host_fork(SIGKILL);
    if (child != 0) {
        self->pid = child;
        host_bind(child, cpu, 1);
        return;
    }
    for (;;) {
        bench_work(STEPS_A_PIECE);
        atomic_fetch_add_explicit(&self->pieces, 1, memory_order_relaxed);
    }
}

void regime_set_noise(bool is_noisy)
{
    if (is_noisy == has_noise)
        return;
    if (neighbours == NULL)
        neighbours = bench_map_shared(host_cpus() * sizeof *neighbours);
    for (unsigned cpu = 0; cpu < host_cpus(); cpu++) {
        if (is_noisy)
            start_neighbour(cpu);
        else
            host_end(neighbours[cpu].pid, SIGKILL);
    }
    has_noise = is_noisy;
}

uint64_t regime_noise_work(void)
{
    uint64_t sum = 0;
    for (unsigned cpu = 0; neighbours != NULL && cpu < host_cpus(); cpu++)
        sum += atomic_load_explicit(&neighbours[cpu].pieces, memory_order_relaxed);
    return sum;
}
