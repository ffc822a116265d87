/* A plain MPI program, which suites run with and without lull. MPI's errors are fatal. */
#include "harness/participant/collective_loop.h"
#include "messages.h"

#include <lull/counters.h>

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

enum {
    /* 4 MiB of doubles. */
    LARGE_COUNT = 512 << 10,
    /* While an operation is under way, the ranks sleep for this many times its own time. */
    SLEEP_FACTOR = 3,
    OVERLAP_ROUNDS = 4
};

static int rank;
static int size;
static double *out;
static double *in;

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static uint64_t sum(uint64_t own)
{
    uint64_t all = 0;
    MPI_Allreduce(&own, &all, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

/* A round returns whether rank 0, which passes `last`, has said that it is the last. */
static bool (*round_with)(bool last);

static MPI_Datatype every_other;

static bool send_strided(bool last)
{
    static double stamp;
    stamp += 2;
    if (rank == 0) {
        out[0] = out[LARGE_COUNT - 2] = stamp + last;
        MPI_Send(out, 1, every_other, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return last;
    }
    MPI_Recv(in, 1, every_other, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    if (in[0] != in[LARGE_COUNT - 2] || in[0] < stamp || in[0] > stamp + 1)
        party_die("a strided message is wrong");
    return in[0] > stamp;
}

/* For idle turns: a receive, a barrier and a broadcast in turn. */
static bool block(bool last)
{
    static unsigned turn;
    int word = last;
    unsigned way = turn++ % 3;
    if (way == 0 && rank == 0)
        MPI_Send(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else if (way == 0)
        MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (way == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    else
        MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return way == 1 || word != 0;
}

static void lead_round(void *arg, bool last)
{
    (void)arg;
    round_with(last);
}

static void play_rounds(struct party_turn *turn, void *arg)
{
    if (rank == 0) {
        party_lead(turn, lead_round, arg, 1);
        return;
    }
    while (!round_with(false)) {
    }
    party_woke(turn, party_turn_is(turn, "idle"));
}

/* In nanoseconds, of the rank that took the longest. */
struct times {
    uint64_t starting; /* in the call that starts the operation */
    uint64_t inside;   /* in that and in the wait */
};

static struct times operate(const char *command, uint64_t sleep_ns)
{
    static double stamp;
    bool reduces = words_number(command, "reduce", 0) != 0;
    bool is_in_place = words_number(command, "in-place", 0) != 0;
    (is_in_place ? in : out)[LARGE_COUNT - 1] = ++stamp;
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    uint64_t start = bench_now();
    if (reduces)
        MPI_Iallreduce(is_in_place ? MPI_IN_PLACE : out, in, LARGE_COUNT, MPI_DOUBLE, MPI_SUM,
                       MPI_COMM_WORLD, &request);
    else if (rank == 0)
        MPI_Isend(out, LARGE_COUNT, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(in, LARGE_COUNT, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    uint64_t starting = bench_now() - start;
    if (sleep_ns != 0)
        bench_sleep_until(bench_now() + sleep_ns);
    start = bench_now();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    struct times times = {starting, starting + bench_now() - start};
    if ((reduces || rank == 1) && in[LARGE_COUNT - 1] != stamp * (reduces ? size : 1))
        party_die("a nonblocking operation gave a wrong result");
    MPI_Allreduce(MPI_IN_PLACE, &times, 2, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
    return times;
}

static void play_overlap(struct party_turn *turn, void *arg)
{
    (void)arg;
    uint64_t whole = 0;
    struct times exposed = {0};
    operate(turn->command, 0);
    for (int i = 0; i < OVERLAP_ROUNDS; i++) {
        uint64_t alone = operate(turn->command, 0).inside;
        whole += alone;
        struct times times = operate(turn->command, SLEEP_FACTOR * alone);
        exposed.starting += times.starting;
        exposed.inside += times.inside;
    }
    party_report(turn, "whole", whole);
    party_report(turn, "exposed", exposed.inside);
    party_report(turn, "starting", exposed.starting);
}

static uint64_t (*read_counter)(lull_counter counter);

static uint64_t time_spent_busy(void)
{
    return read_counter(LULL_COUNTER_SPIN_NS) + read_counter(LULL_COUNTER_YIELD_NS);
}

static void serve(void)
{
    if (party_option_is("kind", "strided"))
        round_with = send_strided;
    else if (party_option_is("kind", "blocked"))
        round_with = block;
    if (round_with != NULL)
        party_serve((unsigned)rank, play_rounds, NULL);
    else if (party_option_is("kind", "collectives"))
        together_serve(&(struct together){barrier, sum, .index = (unsigned)rank});
    else if (party_option_is("kind", "overlap"))
        party_serve((unsigned)rank, play_overlap, NULL);
    else
        messages_serve((unsigned)rank);
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Type_vector(LARGE_COUNT / 2, 1, 2, MPI_DOUBLE, &every_other);
    MPI_Type_commit(&every_other);
    out = bench_allocate(LARGE_COUNT, sizeof *out);
    in = bench_allocate(LARGE_COUNT, sizeof *in);
    *(void **)&read_counter = dlsym(RTLD_DEFAULT, "lull_private_mpi_counter");
    if (read_counter != NULL)
        party_gauge("spun", time_spent_busy);
    serve();
    free(in);
    free(out);
    MPI_Type_free(&every_other);
    MPI_Finalize();
    return 0;
}
