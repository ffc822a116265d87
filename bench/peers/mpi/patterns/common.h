/* What the patterns share. */
#ifndef LULL_BENCH_PATTERNS_COMMON_H
#define LULL_BENCH_PATTERNS_COMMON_H

#include "patterns.h"

#include <mpi.h>
#include <stddef.h>

extern int world_rank;
extern int world_size;

/* Ends the process with the message unless the condition holds. */
void check(bool condition, const char *message);

/* Computes for a number of steps that takes about `ns` at 3 GHz. */
void work(uint64_t ns);

/* A barrier that also tells every rank whether rank 0 has said `is_last`. */
bool agree_on_last(bool is_last);

/* A token's way round the first `size` ranks. With two it is a ping-pong. */
struct ring {
    void (*send)(const struct ring *ring, int to, uint64_t token);
    uint64_t (*receive)(const struct ring *ring, int from);
    MPI_Comm comm;
    int rank;
    int size;
    int tag;
};

/* All of `comm`, with MPI_Send and MPI_Recv. */
struct ring ring_blocking(MPI_Comm comm);

/* Each rank does a piece of work and passes the token on. Returns the laps on rank 0, or else 0. */
uint64_t ring_run(const struct ring *ring, const struct pattern_run *run);

/* Transfers that wait in a loop of MPI_Test. */
void send_polling(const uint64_t *words, int count, int to, int tag);
void receive_polling(uint64_t *words, int count, int from, int tag);

/* Serves as the process that `spawn` starts. */
void spawn_serve(MPI_Comm parent);

extern const struct pattern PATTERN_RING, PATTERN_HALO, PATTERN_ALLREDUCE, PATTERN_IMBALANCE,
    PATTERN_PAIR_COMPUTE, PATTERN_PAIR_BLOCK, PATTERN_IPROBE, PATTERN_TEST, PATTERN_TEST_LOOP,
    PATTERN_STEALING, PATTERN_MASTER, PATTERN_PASSIVE_TARGET, PATTERN_WINDOW_FETCH,
    PATTERN_WINDOW_SYNC, PATTERN_THREADS, PATTERN_LISTENER, PATTERN_SPAWN, PATTERN_FILE;

#endif
