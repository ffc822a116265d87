/*
 * Two threads of one Open MPI rank block, so one is the leader and the other a follower. The
 * preload's counter must include the sleeps of both, which the kernel counts as well.
 */
#include "common.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    THREADS = 2,
    /* The kernel also counts sleeps on contended locks, which can spoil a sample. */
    SAMPLES = 10
};

static atomic_int thread_ids[THREADS];

static void *block(void *id)
{
    atomic_store((atomic_int *)id, gettid());
    MPI_Recv(NULL, 0, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

/* The counter must exceed either thread's sleeps by at least half of the other's. */
static bool counter_includes_both_threads(void)
{
    long counted = -(long)read_counter(LULL_COUNTER_SLEEPS);
    long first = -count_sleeps(thread_ids[0]);
    long second = -count_sleeps(thread_ids[1]);
    await_sleeps(thread_ids[0]);
    await_sleeps(thread_ids[1]);
    first += count_sleeps(thread_ids[0]);
    second += count_sleeps(thread_ids[1]);
    counted += (long)read_counter(LULL_COUNTER_SLEEPS);
    return counted >= first + second / 2 && counted >= second + first / 2;
}

int main(void)
{
    start(MPI_THREAD_MULTIPLE);
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        require(pthread_create(&threads[index], NULL, block, &thread_ids[index]) == 0, "no thread");
        while (atomic_load(&thread_ids[index]) == 0) {
            usleep(100);
        }
        await_sleeps(thread_ids[index]);
    }
    bool is_counted = false;
    for (int sample = 0; sample < SAMPLES && !is_counted; sample++) {
        is_counted = counter_includes_both_threads();
    }
    print_line(is_counted ? "both are counted" : "sleeps are missing");
    for (int index = 0; index < THREADS; index++) {
        MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
    }
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
    }
    return MPI_Finalize();
}
