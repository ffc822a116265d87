/*
 * Each kind of blocking call, on two ranks. Rank 0 does its part only once it has seen rank 1
 * sleep, so the program never finishes if a call only spins.
 */
#include "common.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LARGE = 1 << 17,
    SEVERAL = 5,
    MANY_TESTS = 1100
};

static double data[2 * LARGE];
static MPI_Request requests[SEVERAL];
static MPI_Status statuses[SEVERAL];
static int indexes[SEVERAL];
static int flag;
static MPI_Win window;
static MPI_Group partner;

static void send_one(void)
{
    MPI_Send(data, 1, MPI_DOUBLE, 1, 0, WORLD);
}

static void send_several(void)
{
    for (int index = 0; index < SEVERAL; index++) {
        send_one();
    }
}

static void receive(void)
{
    MPI_Recv(data, LARGE, MPI_DOUBLE, 1 - rank, 0, WORLD, statuses);
}

static void post(int count)
{
    for (int index = 0; index < count; index++) {
        MPI_Irecv(&data[index], 1, MPI_DOUBLE, 0, 0, WORLD, &requests[index]);
    }
}

static void fence(void)
{
    MPI_Win_fence(0, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void put(void)
{
    MPI_Put(data, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, window);
}

static void access_window(void)
{
    MPI_Win_start(partner, 0, window);
    put();
    MPI_Win_complete(window);
}

static void expose_window(void)
{
    MPI_Win_post(partner, 0, window);
    MPI_Win_wait(window);
}

static pid_t waiter;

static bool begin(const char *name)
{
    MPI_Barrier(WORLD);
    /* A loop of tests must leave the next call able to sleep. */
    for (int test = 0; test < MANY_TESTS; test++) {
        MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &flag, statuses);
    }
    if (rank == 0) {
        print_line("%s", name);
        await_sleeps(waiter);
    }
    return rank == 0;
}

/* Rank 1 blocks in `waiting` until rank 0 runs `ending`. In CHECK_BOTH, both make the same call. */
#define CHECK_PAIR(name, ending, waiting) (begin(name) ? (void)(ending) : (void)(waiting))
#define CHECK_BOTH(name, call) (begin(name), call)

static void wait_for_messages(void)
{
    MPI_Message message;
    CHECK_PAIR("Recv", send_one(), receive());
    CHECK_PAIR("Ssend", receive(), MPI_Ssend(data, 1, MPI_DOUBLE, 0, 0, WORLD));
    CHECK_PAIR("Send", receive(), MPI_Send(data, LARGE, MPI_DOUBLE, 0, 0, WORLD));
    CHECK_BOTH("Sendrecv", MPI_Sendrecv_replace(data, 1, MPI_DOUBLE, 1 - rank, 0, 1 - rank, 0,
                                                WORLD, statuses));
    CHECK_PAIR("Probe", send_one(), (MPI_Probe(0, 0, WORLD, statuses), receive()));
    CHECK_PAIR("Mprobe", send_one(),
               (MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &message, statuses),
                MPI_Mrecv(data, 1, MPI_DOUBLE, &message, statuses)));
    CHECK_PAIR("Wait", send_one(), (post(1), MPI_Wait(requests, statuses)));
    CHECK_PAIR("Waitall", send_several(),
               (post(SEVERAL), MPI_Waitall(SEVERAL, requests, statuses)));
    CHECK_PAIR("Waitany", send_one(), (post(1), MPI_Waitany(1, requests, indexes, statuses)));
    CHECK_PAIR("Waitsome", send_one(),
               (post(1), MPI_Waitsome(1, requests, &flag, indexes, statuses)));
#if MPI_VERSION >= 4
    CHECK_PAIR("Recv_c", send_one(), MPI_Recv_c(data, 1, MPI_DOUBLE, 0, 0, WORLD, statuses));
#endif
}

static void wait_for_all(void)
{
    double *in = data + LARGE;
    MPI_Comm copy;
    CHECK_BOTH("Barrier", MPI_Barrier(WORLD));
    CHECK_BOTH("Bcast", MPI_Bcast(data, 1, MPI_DOUBLE, 0, WORLD));
    CHECK_BOTH("Reduce", MPI_Reduce(data, in, 1, MPI_DOUBLE, MPI_SUM, 1, WORLD));
    CHECK_BOTH("Allreduce", MPI_Allreduce(data, in, LARGE, MPI_DOUBLE, MPI_SUM, WORLD));
    CHECK_BOTH("Gather", MPI_Gather(data, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, 1, WORLD));
    CHECK_BOTH("Alltoall", MPI_Alltoall(data, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, WORLD));
    CHECK_BOTH("Ibarrier", (MPI_Ibarrier(WORLD, requests), MPI_Wait(requests, statuses)));
    CHECK_BOTH("Comm_dup", MPI_Comm_dup(WORLD, &copy));
    MPI_Comm_free(&copy);
}

static void wait_for_windows(void)
{
    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){1 - rank}, &partner);
    double *memory = NULL;
    MPI_Win_allocate(sizeof *memory, sizeof *memory, MPI_INFO_NULL, WORLD, &memory, &window);
    CHECK_BOTH("Win_fence", fence());
    CHECK_PAIR("Win_wait", access_window(), expose_window());
    CHECK_PAIR("Win_start", expose_window(), access_window());
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    }
    CHECK_PAIR("Win_lock", MPI_Win_unlock(0, window),
               (MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window), put(), MPI_Win_unlock(0, window)));
    MPI_Win_free(&window);
    MPI_Group_free(&partner);
    MPI_Group_free(&all);
}

static void wait_for_files(void)
{
    MPI_File file;
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    const char *folder = getenv("TMPDIR");
    require(folder != NULL && chdir(folder) == 0, "it needs TMPDIR");
    CHECK_BOTH("File_open", MPI_File_open(WORLD, "file", mode, MPI_INFO_NULL, &file));
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    (void)argv;
    start(argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    waiter = thread_of(1);
    wait_for_messages();
    wait_for_all();
    wait_for_windows();
    wait_for_files();
    MPI_Finalize();
    print_line("done");
    return 0;
}
