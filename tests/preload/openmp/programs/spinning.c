/* Runs one region of two threads, and exits as soon as the worker is plainly waiting. */
#include "common.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* Long enough for libomp to yield many times, and far short of its blocktime. */
#define SPIN_SECONDS 0.005

static double read_seconds(clockid_t clock)
{
    struct timespec time;
    require(clock_gettime(clock, &time) == 0, "reading the worker's clock");
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
    clockid_t worker = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        require(pthread_getcpuclockid(pthread_self(), &worker) == 0, "finding the worker's clock");
    }
    double start = read_seconds(worker);
    while (read_seconds(worker) < start + SPIN_SECONDS && !are_others_asleep()) {
        usleep(1000);
    }
    printf("done\n");
    return 0;
}
