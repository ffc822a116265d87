/* The cases and subjects that the `openmp` and `harm` suites share for OpenMP and BLAS programs. */
#ifndef LULL_BENCH_SUITES_THREADED_H
#define LULL_BENCH_SUITES_THREADED_H

#include "harness/case.h"

enum {
    THREADED_REGIME_COUNT = 6
};

/* free, one-neighbour, noisy, twice, crowded and crowded-noisy. */
extern const struct regime *const THREADED_REGIMES[THREADED_REGIME_COUNT];

struct threaded_runtime {
    const char *name;
    const char *small_peer;
    const char *boosting_peer;
    /* The setting with which its threads spin briefly and then sleep. */
    const char *short_spin;
    /* OpenBLAS starts no more threads than CPUs, so `crowded` runs more copies of the program. */
    bool is_blas;
};

extern const struct threaded_runtime THREADED_LIBGOMP;
extern const struct threaded_runtime THREADED_LIBOMP;
extern const struct threaded_runtime THREADED_OPENBLAS;

struct threaded_program {
    const char *name;
    const char *pattern;
    /* The work of a piece with one thread per CPU. A larger team divides it among its threads. */
    uint64_t work_ns;
    uint64_t gap_ns;
    unsigned size;
    /* The `openmp` suite compares it with every setting, as well as `harm` with the default. */
    bool is_tuned;
};

/* Returns the runtime's small programs, in a list that ends at an entry without a name. */
const struct threaded_program *threaded_small_programs(const struct threaded_runtime *runtime);

/*
 * These return a case that lacks only its name and figures. Its subjects are "lull", and "default"
 * in the group "stock".
 */
struct bench_case threaded_small_case(const struct threaded_runtime *runtime,
                                      const struct regime *regime,
                                      const struct threaded_program *program);
struct bench_case threaded_boosting_case(const struct threaded_runtime *runtime,
                                         const struct regime *regime, unsigned classes,
                                         unsigned steps);
struct bench_case threaded_numpy_case(const struct regime *regime, unsigned steps);
struct bench_case threaded_lammps_case(const struct regime *regime, unsigned steps);

/* Adds a copy of the subject "default" that has another name and environment. */
void threaded_add_setting(struct bench_case *spec, const char *name, const char *environment);

#endif
