/* What the tests' MPI programs share. MPI's errors are fatal. */
#ifndef LULL_TEST_MPI_COMMON_H
#define LULL_TEST_MPI_COMMON_H

#include <lull/counters.h>

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define WORLD MPI_COMM_WORLD

extern int rank;
extern int size;

/* MPI_Init(), or MPI_Init_thread() for a level above MPI_THREAD_SINGLE. */
void start(int level);

/* Prints one line that starts with the rank, in a single write. */
void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

__attribute__((noreturn)) void fail(const char *what);

#define require(condition, what) ((condition) ? (void)0 : fail(what))

uint64_t digest(const void *data, size_t bytes);

/*
 * Fills the array with numbers of many magnitudes, so that their sum depends on the order of
 * addition.
 */
void fill(double *values, size_t count, uint64_t seed);

/* Counts a thread's voluntary context switches. The kernel counts a yield as involuntary. */
long count_sleeps(pid_t thread);

/* Returns once the thread, of any process, has gone to sleep many more times. */
void await_sleeps(pid_t thread);

/* Reads one of the preload's counters. Fails if the process has no preload. */
uint64_t read_counter(lull_counter counter);

/* A collective call. Returns the id of the thread that calls it on rank `owner`. */
pid_t thread_of(int owner);

#endif
