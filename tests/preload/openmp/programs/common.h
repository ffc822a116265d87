/* What the tests' OpenMP and BLAS programs share. */
#ifndef LULL_TEST_OPENMP_COMMON_H
#define LULL_TEST_OPENMP_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

__attribute__((noreturn)) void fail(const char *what);

#define require(condition, what) ((condition) ? (void)0 : fail(what))

/* Prints a line with the name and a hash of the data's bits. */
void print_digest(const char *name, const void *data, size_t bytes);

/*
 * Fills the array with numbers of many magnitudes, so that their sum depends on the order of
 * addition.
 */
void fill(double *values, size_t count, uint64_t seed);

/* Whether every other thread of the process is asleep at this moment. */
bool are_others_asleep(void);

/* Returns once every other thread of the process has been asleep for a few milliseconds. */
void await_sleeping_threads(void);

/* Calls run() in a forked child, and requires that the child succeeds. */
void run_in_child(void (*run)(void));

/* Calls run() on `count` new threads at once, each with a pointer to its index as an int. */
void run_on_threads(int count, void *(*run)(void *index));

#endif
