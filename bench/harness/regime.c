/* The standard regimes, the placement of participants, and the busy neighbour processes. */
#include "harness/regime.h"

#include "harness/host.h"
#include "harness/participant/util.h"

#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>

const struct regime REGIME_FREE = {"free", CPU_EACH, .trial_ms = 16};
const struct regime REGIME_SHARED = {"shared", ONE_CPU, .trial_ms = 16};
const struct regime REGIME_ONE_NEIGHBOUR = {"one-neighbour", CPU_EACH, NOISE_ONE_UNPINNED,
                                            .trial_ms = 60};
const struct regime REGIME_NOISY = {"noisy", CPU_EACH, NOISE_ON_EVERY_CPU, .trial_ms = 60};
const struct regime REGIME_TWICE = {"twice", ANY_CPU, .trial_ms = 60};
const struct regime REGIME_CROWDED = {"crowded", ANY_CPU, .trial_ms = 50};
const struct regime REGIME_CROWDED_NOISY = {"crowded-noisy", ANY_CPU, NOISE_ON_EVERY_CPU,
                                            .trial_ms = 60};
const struct regime REGIME_IDLE = {"idle", CPU_EACH, .is_idle = true, .trial_ms = 100};
const struct regime REGIME_QUOTA = {"quota", CPU_EACH, .trial_ms = 100};

const struct regime *const REGIMES_STANDARD[REGIME_STANDARD_COUNT] = {
    &REGIME_FREE,    &REGIME_SHARED,        &REGIME_NOISY,
    &REGIME_CROWDED, &REGIME_CROWDED_NOISY, &REGIME_IDLE};

enum {
    STEPS_PER_PIECE = 2000
};

/* A busy process. It counts its pieces of work in memory that it shares with the harness. */
struct neighbour {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint64_t pieces;
    pid_t pid;
};

static struct neighbour *neighbours;
static enum noise current_noise;

unsigned regime_group_size(const struct regime *regime)
{
    if (regime->placement == ANY_CPU)
        return REGIME_CROWDED_PARTICIPANTS_PER_CPU * host_cpus();
    bool fills_cpus = regime->placement == CPU_EACH && !regime->is_idle;
    return fills_cpus && host_cpus() > 2 ? host_cpus() : 2;
}

unsigned regime_paired_size(const struct regime *regime)
{
    return regime->placement == ANY_CPU ? regime_group_size(regime) : 2;
}

bool regime_fits(const struct regime *regime, unsigned participants)
{
    return regime->placement != CPU_EACH || regime->is_idle || participants <= host_cpus();
}

void regime_confine(const struct regime *regime)
{
    host_bind(0, 0, regime->placement == ONE_CPU ? 1 : host_cpus());
}

void regime_place(const struct regime *regime, unsigned participant, pid_t thread)
{
    if (regime->placement == ANY_CPU)
        host_bind(thread, 0, host_cpus());
    else
        host_bind(thread, regime->placement == ONE_CPU ? 0 : participant, 1);
}

static void start_neighbour(unsigned cpu, unsigned cpu_count)
{
    struct neighbour *self = &neighbours[cpu];
    pid_t child = bench_fork(SIGKILL);
    if (child != 0) {
        self->pid = child;
        host_bind(child, cpu, cpu_count);
        return;
    }
    for (;;) {
        bench_work(STEPS_PER_PIECE);
        atomic_fetch_add_explicit(&self->pieces, 1, memory_order_relaxed);
    }
}

static unsigned count_neighbours(enum noise noise)
{
    return noise == NOISE_ON_EVERY_CPU ? host_cpus() : noise == NOISE_ONE_UNPINNED;
}

void regime_set_noise(enum noise noise)
{
    if (noise == current_noise)
        return;
    if (neighbours == NULL)
        neighbours = bench_map_shared(host_cpus() * sizeof *neighbours);
    for (unsigned cpu = 0; cpu < count_neighbours(current_noise); cpu++)
        host_kill_and_wait(neighbours[cpu].pid, SIGKILL);
    for (unsigned cpu = 0; cpu < count_neighbours(noise); cpu++)
        start_neighbour(cpu, noise == NOISE_ON_EVERY_CPU ? 1 : host_cpus());
    current_noise = noise;
}

uint64_t regime_noise_work(void)
{
    uint64_t sum = 0;
    for (unsigned cpu = 0; neighbours != NULL && cpu < host_cpus(); cpu++)
        sum += atomic_load_explicit(&neighbours[cpu].pieces, memory_order_relaxed);
    return sum;
}
