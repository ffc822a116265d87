/* The clock, memory and addresses, as the harness and its subjects use them. None uses lull. */
#ifndef LULL_BENCH_BASICS_H
#define LULL_BENCH_BASICS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#define BENCH_US UINT64_C(1000)
#define BENCH_MS UINT64_C(1000000)
#define BENCH_SECOND UINT64_C(1000000000)
#define BENCH_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    /* Two lines of 64 bytes, because CPUs fetch a line's neighbour with it. */
    BENCH_LINE_BYTES = 128,
    /* What each party adds to the memory that a subject's processes share. */
    BENCH_SHARED_BYTES = 4096
};

static inline uint64_t bench_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * BENCH_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t bench_now(void)
{
    return bench_clock(CLOCK_MONOTONIC);
}

void bench_sleep_until(uint64_t deadline);

/* Zeroed memory on lines of its own, for free(). The process ends if there is none. */
void *bench_allocate(size_t count, size_t size);

/* Zeroed memory that stays shared with children. The process ends if there is none. */
void *bench_map_shared(size_t size);

/* Computes, with no memory access, for about two CPU cycles a step. */
void bench_work(uint64_t steps);

/* Fills in the abstract socket address for the word at `name`, and returns its length. */
socklen_t bench_address(struct sockaddr_un *address, const char *name);

#endif
