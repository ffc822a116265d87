/* Two ranks with a session and no MPI_COMM_WORLD. Rank 0 proceeds once it has seen rank 1 sleep. */
#include "common.h"

#include <unistd.h>

#ifdef MPI_SESSION_NULL
static void exchange(MPI_Comm all)
{
    int waiter = gettid();
    MPI_Comm_rank(all, &rank);
    MPI_Bcast(&waiter, 1, MPI_INT, 1, all);
    if (rank == 0) {
        await_sleeps(waiter);
    }
    MPI_Barrier(all);
    print_line("done");
}
#endif

int main(void)
{
#ifdef MPI_SESSION_NULL
    MPI_Session session;
    MPI_Group group;
    MPI_Comm all;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "lull-test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
    exchange(all);
    MPI_Comm_free(&all);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
#else
    start(MPI_THREAD_SINGLE);
    MPI_Finalize();
    print_line("done");
#endif
    return 0;
}
