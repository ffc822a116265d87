/*
 * Small helpers that the harness and its subjects share. None of them uses lull, and each ends the
 * process if it fails.
 */
#ifndef LULL_BENCH_PARTICIPANT_UTIL_H
#define LULL_BENCH_PARTICIPANT_UTIL_H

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
    /*
     * The distance that avoids false sharing: two 64-byte lines, since CPUs prefetch lines in
     * pairs.
     */
    BENCH_CACHE_LINE_BYTES = 128,
    /* The size, per participant, of the memory that a subject's processes share. */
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

/* Allocates zeroed memory on cache lines of its own. Release it with free(). */
void *bench_allocate(size_t count, size_t size);

/* Maps zeroed memory that stays shared with child processes. */
void *bench_map_shared(size_t size);

/* Computes for about two CPU cycles per step, without accessing memory. */
void bench_work(uint64_t steps);

/* Computes for a random number of steps from 0 to 2 * `steps`. `state` is the generator's state. */
void bench_work_unevenly(uint64_t *state, uint64_t steps);

/* Appends formatted text to the string in `text`, which has room for `size` bytes in all. */
void bench_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Like fork(), but the child receives `signal` when the calling thread ends in any way. */
pid_t bench_fork(int signal);

/* Creates an empty folder under TMPDIR or /tmp, and stores its name in `path`. */
void bench_make_temp_folder(char *path, size_t size);

/* Builds the abstract socket address for `name`, which ends at a space, and returns its length. */
socklen_t bench_socket_address(struct sockaddr_un *address, const char *name);

#endif
