/* The helpers that the patterns share, and the patterns themselves. */
#ifndef LULL_BENCH_PEERS_PATTERNS_COMMON_H
#define LULL_BENCH_PEERS_PATTERNS_COMMON_H

#include "patterns.h"

#include <mpi.h>
#include <stddef.h>

extern int world_rank;
extern int world_size;

/* Ends the process with the message unless the condition holds. */
void check(bool condition, const char *message);

/* Computes for a number of steps that takes about `ns` at 3 GHz. */
void work(uint64_t ns);

/* An allreduce that acts as a barrier, and returns rank 0's value of `is_last` on every rank. */
bool agree_on_last(bool is_last);

/* A ring of the first `size` ranks, around which a token is passed. With two it is a ping-pong. */
struct ring {
    void (*send)(const struct ring *ring, int to, uint64_t token);
    uint64_t (*receive)(const struct ring *ring, int from);
    MPI_Comm comm;
    int rank;
    int size;
    int tag;
};

/* Returns a ring of all the ranks of `comm`, which uses MPI_Send and MPI_Recv. */
struct ring ring_blocking(MPI_Comm comm);

/*
 * Passes the token around the ring, with a piece of work at each rank. Returns the number of laps
 * on rank 0, and 0 on the others.
 */
uint64_t ring_run(const struct ring *ring, const struct pattern_run *run);

/* These send and receive with nonblocking calls, and wait in a loop of MPI_Test. */
void send_polling(const uint64_t *words, int count, int to, int tag);
void receive_polling(uint64_t *words, int count, int from, int tag);

/* The body of the process that the `spawn` pattern starts. */
void spawn_serve(MPI_Comm parent);

extern const struct pattern PATTERN_RING, PATTERN_HALO, PATTERN_ALLREDUCE, PATTERN_IMBALANCE,
    PATTERN_PAIR_COMPUTE, PATTERN_PAIR_BLOCK, PATTERN_IPROBE, PATTERN_TEST, PATTERN_TEST_LOOP,
    PATTERN_STEALING, PATTERN_MASTER, PATTERN_PASSIVE_TARGET, PATTERN_WINDOW_FETCH,
    PATTERN_WINDOW_SYNC, PATTERN_THREADS, PATTERN_LISTENER, PATTERN_SPAWN, PATTERN_FILE;

#endif
