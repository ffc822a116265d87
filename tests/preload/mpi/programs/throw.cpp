// C++ on two ranks, with an error handler that throws through the calls. Waits must still sleep.
#include <mpi.h>

extern "C" {
#include "common.h"
}

#include <stdexcept>
#include <vector>

static void raise_error(MPI_Comm *, int *code, ...)
{
    int kind = 0;
    MPI_Error_class(*code, &kind);
    throw std::runtime_error(kind == MPI_ERR_RANK ? "bad rank" : "something else");
}

int main(int argc, char **)
{
    start(MPI_THREAD_SINGLE);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    std::vector<double> values(100);
    fill(values.data(), values.size(), static_cast<uint64_t>(rank));
    int flag = 0;
    try {
        MPI_Send(values.data(), 1, MPI_DOUBLE, size, 0, WORLD);
    } catch (const std::runtime_error &error) {
        print_line("send: %s", error.what());
    }
    try {
        MPI_Iprobe(size, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    } catch (const std::runtime_error &error) {
        print_line("probe: %s", error.what());
    }
    pid_t waiter = thread_of(1);
    if (rank == 0 && argc > 1) {
        await_sleeps(waiter);
    }
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), 100, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    print_line("sum %a", values.back());
    MPI_Errhandler_free(&handler);
    MPI_Finalize();
    print_line("done");
    return 0;
}
