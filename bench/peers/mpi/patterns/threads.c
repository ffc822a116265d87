/* Programs in which two threads of each rank call MPI. The second inherits the rank's CPUs. */
#include "common.h"

#include <pthread.h>

enum {
    SECOND_TAG = 1
};

struct second {
    const struct pattern_run *run;
    uint64_t laps;
    pthread_t thread;
};

static void start(struct second *second, void *(*body)(void *second))
{
    check(pthread_create(&second->thread, NULL, body, second) == 0, "cannot start a thread");
}

static void *run_second_ring(void *arg)
{
    struct second *self = arg;
    struct ring ring = ring_blocking(MPI_COMM_WORLD);
    ring.tag = SECOND_TAG;
    self->laps = ring_run(&ring, self->run);
    return NULL;
}

/* Each thread passes a token of its own round the ranks. */
static uint64_t run_threads(const struct pattern_run *run)
{
    struct second second = {.run = run};
    start(&second, run_second_ring);
    uint64_t laps = PATTERN_RING.run(run);
    pthread_join(second.thread, NULL);
    return laps + second.laps;
}

const struct pattern PATTERN_THREADS = {"threads", .run = run_threads};

static void *listen_for_end(void *arg)
{
    int word = -1;
    MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, SECOND_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check(word == world_rank, "the listener got a wrong message");
    return arg;
}

/* One thread passes a token, while the other waits for a message that comes only at the end. */
static uint64_t run_listener(const struct pattern_run *run)
{
    struct second second = {0};
    start(&second, listen_for_end);
    uint64_t laps = PATTERN_RING.run(run);
    MPI_Send(&world_rank, 1, MPI_INT, world_rank, SECOND_TAG, MPI_COMM_WORLD);
    pthread_join(second.thread, NULL);
    return laps;
}

const struct pattern PATTERN_LISTENER = {"listener", .run = run_listener};
