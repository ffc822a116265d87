/* Prints the bits, statuses and error codes of many kinds of call, which lull must not change. */
#include "common.h"

#include <inttypes.h>
#include <string.h>

enum {
    LARGE = 1 << 17,
    SMALL = 24,
    MAX_RANKS = 8
};

static double out[LARGE];
static double in[LARGE];
static int next;
static int previous;

static void show(const char *what, size_t count)
{
    print_line("%s %zu %016" PRIx64, what, count, digest(in, count * sizeof *in));
    memset(in, 0, count * sizeof *in);
}

static void show_status(const char *what, const MPI_Status *status)
{
    int count = 0;
    MPI_Get_count(status, MPI_DOUBLE, &count);
    print_line("%s source %d tag %d count %d", what, status->MPI_SOURCE, status->MPI_TAG, count);
}

static void pass_messages(void)
{
    MPI_Status status;
    for (int count = 1; count <= LARGE; count *= 50) {
        MPI_Sendrecv(out, count, MPI_DOUBLE, next, 7, in, LARGE, MPI_DOUBLE, MPI_ANY_SOURCE,
                     MPI_ANY_TAG, WORLD, &status);
        show_status("sendrecv", &status);
        show("sendrecv", (size_t)count);
    }
    MPI_Datatype strided;
    MPI_Type_vector(LARGE / 4, 1, 3, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, 1, strided, previous, 8, WORLD, &requests[0]);
    MPI_Issend(out, 1, strided, next, 8, WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    show_status("strided", &statuses[0]);
    show("strided", LARGE);
    MPI_Type_free(&strided);
}

static void probe_and_cancel(void)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
    MPI_Isend(out, SMALL + rank, MPI_DOUBLE, next, 9, WORLD, &request);
    for (int found = 0; !found;) {
        MPI_Improbe(previous, MPI_ANY_TAG, WORLD, &found, &message, &status);
    }
    show_status("probe", &status);
    MPI_Mrecv(in, LARGE, MPI_DOUBLE, &message, &status);
    show("probe", SMALL);
    MPI_Wait(&request, &status);

    int flag = 0;
    MPI_Irecv(in, 1, MPI_DOUBLE, previous, 99, WORLD, &request);
    MPI_Test(&request, &flag, &status);
    print_line("unanswered test %d", flag);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    print_line("cancelled %d", flag);
    int index = 0;
    MPI_Testany(1, &request, &index, &flag, &status);
    print_line("no request %d %d", index == MPI_UNDEFINED, flag);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI prescribes the type. */
static void halve_and_add(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int index = 0; index < *count; index++) {
        ((double *)right)[index] += ((double *)left)[index] / 2;
    }
}

/* The libraries choose other algorithms, and so other orders of addition, by the size. */
static void reduce(void)
{
    for (int count = SMALL; count <= LARGE; count *= 64) {
        MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD);
        show("allreduce", (size_t)count);
        MPI_Reduce(out, in, count, MPI_DOUBLE, MPI_SUM, 1, WORLD);
        show("reduce", (size_t)count);
        MPI_Request request;
        MPI_Iallreduce(out, in, count, MPI_DOUBLE, MPI_SUM, WORLD, &request);
        for (int done = 0; !done;) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        show("iallreduce", (size_t)count);
    }
    MPI_Op ordered;
    MPI_Op_create(halve_and_add, 0, &ordered);
    MPI_Scan(out, in, SMALL, MPI_DOUBLE, ordered, WORLD);
    show("scan", SMALL);
    MPI_Op_free(&ordered);
    MPI_Reduce_scatter_block(out, in, SMALL, MPI_DOUBLE, MPI_SUM, WORLD);
    show("reduce_scatter", SMALL);
}

static void exchange(void)
{
    int counts[MAX_RANKS];
    int offsets[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    for (int other = 0; other < size; other++) {
        counts[other] = 1 + (rank + other) % SMALL;
        offsets[other] = other * SMALL * (int)sizeof *out;
        types[other] = MPI_DOUBLE;
    }
    MPI_Alltoallw(out, counts, offsets, types, in, counts, offsets, types, WORLD);
    show("alltoallw", (size_t)size * SMALL);
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Allgather(out, SMALL, MPI_DOUBLE, in, SMALL, MPI_DOUBLE, half);
    show("allgather", (size_t)size * SMALL);
    MPI_Comm_free(&half);
}

/* MPI_Rget_accumulate() has the most arguments of all. */
static void access_remote_memory(void)
{
    double *memory = NULL;
    MPI_Win window;
    MPI_Win_allocate(SMALL * sizeof *memory, sizeof *memory, MPI_INFO_NULL, WORLD, &memory,
                     &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, SMALL, MPI_DOUBLE, next, 0, SMALL, MPI_DOUBLE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Barrier(WORLD);
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, previous, 0, window);
    MPI_Rget_accumulate(out, SMALL, MPI_DOUBLE, in, SMALL, MPI_DOUBLE, previous, 0, SMALL,
                        MPI_DOUBLE, MPI_SUM, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_accumulate(NULL, 0, MPI_DOUBLE, in + SMALL, SMALL, MPI_DOUBLE, previous, 0, SMALL,
                       MPI_DOUBLE, MPI_NO_OP, window);
    MPI_Win_unlock(previous, window);
    show("one-sided", 2 * SMALL);
    MPI_Win_free(&window);
}

static void show_error(const char *what, int code)
{
    int class = 0;
    MPI_Error_class(code, &class);
    require(class != MPI_SUCCESS, "a bad call has succeeded");
    /* MPICH's upper bits are a hash of the message, which has addresses in it. */
    print_line("%s error %d class %d", what, code % (1 << 19), class);
}

static void provoke_errors(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Status status;
    show_error("rank", MPI_Send(out, 1, MPI_DOUBLE, size, 0, WORLD));
    show_error("count", MPI_Bcast(in, -1, MPI_DOUBLE, 0, WORLD));
    show_error("tag", MPI_Iprobe(0, -77, WORLD, &(int){0}, &status));
    show_error("flag", MPI_Test(&(MPI_Request){MPI_REQUEST_NULL}, NULL, &status));
    show_error("request", MPI_Test(NULL, &(int){0}, &status));
    MPI_Send(out, 2, MPI_DOUBLE, next, 3, WORLD);
    show_error("truncation", MPI_Recv(in, 1, MPI_DOUBLE, previous, 3, WORLD, &status));
}

int main(void)
{
    start(MPI_THREAD_SINGLE);
    require(size > 1 && size <= MAX_RANKS, "it takes 2 to 8 ranks");
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    fill(out, LARGE, (uint64_t)rank);
    pass_messages();
    probe_and_cancel();
    reduce();
    exchange();
    access_remote_memory();
    provoke_errors();
    print_line("done");
    MPI_Finalize();
    return 0;
}
