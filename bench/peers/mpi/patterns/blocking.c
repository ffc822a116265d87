/* Programs that wait in blocking point-to-point calls and collectives. */
#include "common.h"

enum {
    /* A halo is 32 KiB, which is large enough for MPI's rendezvous protocol. */
    HALO_WORDS = 4096,
    /* In an imbalanced step, one rank does this many times the work of each other. */
    IMBALANCE = 8,
    BACKGROUND_PIECE_NS = 100000
};

static uint64_t run_ring(const struct pattern_run *run)
{
    struct ring ring = ring_blocking(MPI_COMM_WORLD);
    return ring_run(&ring, run);
}

const struct pattern PATTERN_RING = {"ring", .run = run_ring};

/*
 * Each rank exchanges halos with its two neighbours. Rank 0 announces the final round's number in
 * its halos, early enough for it to reach every rank before that round ends.
 */
static uint64_t run_halo(const struct pattern_run *run)
{
    static uint64_t out[HALO_WORDS];
    static uint64_t in[2][HALO_WORDS];
    const int neighbours[2] = {(world_rank + 1) % world_size,
                               (world_rank + world_size - 1) % world_size};
    uint64_t final = UINT64_MAX;
    for (uint64_t round = 0; round <= final; round++) {
        if (world_rank == 0 && final == UINT64_MAX && run->is_last(round))
            final = round + (uint64_t)world_size / 2 - 1;
        work(run->work_ns);
        out[0] = final;
        out[HALO_WORDS - 1] = round;
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++) {
            MPI_Irecv(in[side], HALO_WORDS, MPI_UINT64_T, neighbours[side], side, MPI_COMM_WORLD,
                      &requests[side]);
            MPI_Isend(out, HALO_WORDS, MPI_UINT64_T, neighbours[1 - side], side, MPI_COMM_WORLD,
                      &requests[2 + side]);
        }
        MPI_Status statuses[4];
        MPI_Waitall(4, requests, statuses);
        for (int side = 0; side < 2; side++) {
            check(in[side][HALO_WORDS - 1] == round, "a halo is from another round");
            final = in[side][0] < final ? in[side][0] : final;
        }
    }
    return world_rank == 0 ? final + 1 : 0;
}

const struct pattern PATTERN_HALO = {"halo", .run = run_halo};

/*
 * Runs steps that each end in an allreduce. In each step one rank, in rotation, does a whole piece
 * of work, and the others work for `others_ns`.
 */
static uint64_t run_steps(const struct pattern_run *run, uint64_t others_ns)
{
    static int slowest;
    uint64_t rounds = 0;
    for (bool is_last = false; !is_last; rounds++) {
        slowest = (slowest + 1) % world_size;
        work(world_rank == slowest ? run->work_ns : others_ns);
        is_last = agree_on_last(run->is_last(rounds));
    }
    return world_rank == 0 ? rounds : 0;
}

static uint64_t run_allreduce(const struct pattern_run *run)
{
    return run_steps(run, run->work_ns);
}

static uint64_t run_imbalance(const struct pattern_run *run)
{
    return run_steps(run, run->work_ns / IMBALANCE);
}

const struct pattern PATTERN_ALLREDUCE = {"allreduce", .run = run_allreduce};
const struct pattern PATTERN_IMBALANCE = {"imbalance", .run = run_imbalance};

/* Ranks 0 and 1 run a ping-pong while the others compute. */
static uint64_t run_pair_compute(const struct pattern_run *run)
{
    struct ring pair = ring_blocking(MPI_COMM_WORLD);
    pair.size = 2;
    if (world_rank < pair.size)
        return ring_run(&pair, run);
    for (uint64_t pieces = 0; !run->is_last(pieces); pieces++)
        work(BACKGROUND_PIECE_NS);
    return 0;
}

/* Ranks 0 and 1 run a ping-pong while the others wait for rank 0 in a receive. */
static uint64_t run_pair_block(const struct pattern_run *run)
{
    struct ring pair = ring_blocking(MPI_COMM_WORLD);
    pair.size = 2;
    if (world_rank >= pair.size) {
        check(pair.receive(&pair, 0) == (uint64_t)world_rank, "a message reached the wrong rank");
        return 0;
    }
    uint64_t laps = ring_run(&pair, run);
    for (int other = pair.size; world_rank == 0 && other < world_size; other++)
        pair.send(&pair, other, (uint64_t)other);
    return laps;
}

const struct pattern PATTERN_PAIR_COMPUTE = {"pair-compute", .run = run_pair_compute};
const struct pattern PATTERN_PAIR_BLOCK = {"pair-block", .run = run_pair_block};
