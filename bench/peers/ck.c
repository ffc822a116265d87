/* Concurrency Kit's dissemination barrier or, with `central=1`, its centralized one. Both spin. */
#include "harness/participant/barrier_loop.h"

#include <ck_barrier.h>
#include <stdalign.h>

static unsigned participants;
static struct {
    alignas(BENCH_CACHE_LINE_BYTES) ck_barrier_centralized_t barrier;
} central = {CK_BARRIER_CENTRALIZED_INITIALIZER};
static ck_barrier_dissemination_t *dissemination;

static _Thread_local ck_barrier_centralized_state_t central_state;
static _Thread_local ck_barrier_dissemination_state_t dissemination_state;

static void wait_centrally(unsigned index)
{
    (void)index;
    ck_barrier_centralized(&central.barrier, &central_state, participants);
}

static void wait_by_dissemination(unsigned index)
{
    (void)index;
    ck_barrier_dissemination(dissemination, &dissemination_state);
}

static void run(unsigned index)
{
    ck_barrier_dissemination_subscribe(dissemination, &dissemination_state);
    barrier_loop_serve(index,
                       participant_option("central", 0) ? wait_centrally : wait_by_dissemination);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    participants = participant_count();
    ck_barrier_dissemination_flag_t **flags = bench_allocate(participants, sizeof(void *));
    for (unsigned i = 0; i < participants; i++)
        flags[i] = bench_allocate(ck_barrier_dissemination_size(participants), sizeof **flags);
    dissemination = bench_allocate(participants, sizeof *dissemination);
    ck_barrier_dissemination_init(dissemination, flags, participants);
    barrier_loop_init();
    participant_run_threads(run);
    return 0;
}
