/*
 * An ordinary MPI program, which the suites run with and without lull. The option `kind` selects
 * its workload. MPI's errors are fatal.
 */
#include "harness/participant/collective_loop.h"
#include "harness/participant/leader.h"
#include "messages.h"

#include <lull/counters.h>

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

enum {
    /* 4 MiB of doubles. */
    LARGE_COUNT = 512 << 10,
    /* During a nonblocking operation, the ranks sleep for this many times its usual duration. */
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

static void allgather(const void *input, void *output, size_t bytes)
{
    MPI_Allgather(input, (int)bytes, MPI_BYTE, output, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static void alltoall(const void *input, void *output, size_t bytes)
{
    MPI_Alltoall(input, (int)bytes, MPI_BYTE, output, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static uint64_t sum(uint64_t value)
{
    uint64_t total = 0;
    MPI_Allreduce(&value, &total, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return total;
}

/* Runs one round, and returns whether it was the last. Only rank 0's `last` counts. */
static bool (*run_round)(bool last);

static MPI_Datatype strided_type;

static bool send_strided(bool last)
{
    static double sequence;
    sequence += 2;
    if (rank == 0) {
        out[0] = out[LARGE_COUNT - 2] = sequence + last;
        MPI_Send(out, 1, strided_type, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return last;
    }
    MPI_Recv(in, 1, strided_type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    if (in[0] != in[LARGE_COUNT - 2] || in[0] < sequence || in[0] > sequence + 1)
        participant_die("a strided message is wrong");
    return in[0] > sequence;
}

/* The round of an idle trial. Successive calls block in a receive, a barrier and a broadcast. */
static bool block(bool last)
{
    static unsigned calls;
    int word = last;
    unsigned call = calls++ % 3;
    if (call == 0 && rank == 0)
        MPI_Send(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else if (call == 0)
        MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (call == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    else
        MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return call == 1 || word != 0;
}

static void lead_round(void *arg, bool last)
{
    (void)arg;
    run_round(last);
}

static void run_rounds_trial(struct participant_trial *trial, void *arg)
{
    if (rank == 0) {
        leader_run(trial, lead_round, arg, 1);
        return;
    }
    while (!run_round(false)) {
    }
    participant_record_wakeup(trial, participant_verb_is(trial, "idle"));
}

/* The times of a nonblocking operation, in ns. Each is the maximum over the ranks. */
struct times {
    uint64_t starting; /* in the call that starts the operation */
    uint64_t in_mpi;   /* in that call and in MPI_Wait */
};

/* Starts the operation that the command selects, sleeps for `sleep_ns`, and then waits for it. */
static struct times time_operation(const char *command, uint64_t sleep_ns)
{
    static double sequence;
    bool reduces = protocol_number(command, "reduce", 0) != 0;
    bool is_in_place = protocol_number(command, "in-place", 0) != 0;
    (is_in_place ? in : out)[LARGE_COUNT - 1] = ++sequence;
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
    if ((reduces || rank == 1) && in[LARGE_COUNT - 1] != sequence * (reduces ? size : 1))
        participant_die("a nonblocking operation gave a wrong result");
    MPI_Allreduce(MPI_IN_PLACE, &times, 2, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
    return times;
}

/*
 * Reports the operation's time when it is waited for at once, as "whole", and the time spent inside
 * MPI when the ranks sleep in between, as "exposed".
 */
static void run_overlap_trial(struct participant_trial *trial, void *arg)
{
    (void)arg;
    uint64_t whole = 0;
    struct times exposed = {0};
    time_operation(trial->command, 0);
    for (int i = 0; i < OVERLAP_ROUNDS; i++) {
        uint64_t alone = time_operation(trial->command, 0).in_mpi;
        whole += alone;
        struct times times = time_operation(trial->command, SLEEP_FACTOR * alone);
        exposed.starting += times.starting;
        exposed.in_mpi += times.in_mpi;
    }
    participant_report(trial, "whole", whole);
    participant_report(trial, "exposed", exposed.in_mpi);
    participant_report(trial, "starting", exposed.starting);
}

static uint64_t (*read_counter)(lull_counter counter);

static uint64_t read_spin_and_yield_ns(void)
{
    return read_counter(LULL_COUNTER_SPIN_NS) + read_counter(LULL_COUNTER_YIELD_NS);
}

static void serve(void)
{
    if (participant_option_is("kind", "strided"))
        run_round = send_strided;
    else if (participant_option_is("kind", "blocked"))
        run_round = block;
    if (run_round != NULL)
        participant_serve((unsigned)rank, run_rounds_trial, NULL);
    else if (participant_option_is("kind", "collectives"))
        collective_loop_serve(
            &(struct collective_loop){barrier, sum, allgather, alltoall, .index = (unsigned)rank});
    else if (participant_option_is("kind", "overlap"))
        participant_serve((unsigned)rank, run_overlap_trial, NULL);
    else
        messages_serve((unsigned)rank);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Type_vector(LARGE_COUNT / 2, 1, 2, MPI_DOUBLE, &strided_type);
    MPI_Type_commit(&strided_type);
    out = bench_allocate(LARGE_COUNT, sizeof *out);
    in = bench_allocate(LARGE_COUNT, sizeof *in);
    /* This symbol exists only under `lull exec`. */
    *(void **)&read_counter = dlsym(RTLD_DEFAULT, "lull_private_mpi_counter");
    if (read_counter != NULL)
        participant_track_counter("spun", read_spin_and_yield_ns);
    serve();
    free(in);
    free(out);
    MPI_Type_free(&strided_type);
    MPI_Finalize();
    return 0;
}
