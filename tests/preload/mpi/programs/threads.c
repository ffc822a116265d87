/* MPI_THREAD_MULTIPLE on two ranks. With an argument, it also waits for a blocked thread to sleep.
 */
#include "common.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    THREADS = 3,
    ROUNDS = 8,
    VALUES = 3000
};

static MPI_Comm communicators[THREADS];
static atomic_int blocked_thread;

static void *exchange(void *arg)
{
    MPI_Comm *own = arg;
    int tag = (int)(own - communicators);
    double values[VALUES];
    fill(values, VALUES, (uint64_t)rank * THREADS + (uint64_t)tag);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Sendrecv_replace(values, VALUES / (round + 1), MPI_DOUBLE, 1 - rank, tag, 1 - rank, tag,
                             WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, values + round, 1, MPI_DOUBLE, MPI_SUM, *own);
    }
    print_line("thread %d %016" PRIx64, tag, digest(values, sizeof values));
    return NULL;
}

/* The other threads must make progress while this one waits, so it must not sleep under a lock. */
static void *block(void *arg)
{
    int word = 0;
    atomic_store(&blocked_thread, gettid());
    MPI_Recv(&word, 1, MPI_INT, rank, THREADS, WORLD, MPI_STATUS_IGNORE);
    print_line("blocked thread got %d", word);
    return arg;
}

int main(int argc, char **argv)
{
    (void)argv;
    start(MPI_THREAD_MULTIPLE);
    for (int index = 0; index < THREADS; index++) {
        MPI_Comm_dup(WORLD, &communicators[index]);
    }
    pthread_t blocked;
    require(pthread_create(&blocked, NULL, block, NULL) == 0, "no thread");
    while (atomic_load(&blocked_thread) == 0) {
        usleep(100);
    }
    if (argc > 1) {
        await_sleeps(atomic_load(&blocked_thread));
    }
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        require(pthread_create(&threads[index], NULL, exchange, &communicators[index]) == 0,
                "no thread");
    }
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
    }
    MPI_Send(&(int){5}, 1, MPI_INT, rank, THREADS, WORLD);
    pthread_join(blocked, NULL);
    MPI_Finalize();
    print_line("done");
    return 0;
}
