/* What the small OpenMP and BLAS programs share: the choice of a pattern, and its timing. */
#ifndef LULL_BENCH_PEERS_THREADS_SMALL_H
#define LULL_BENCH_PEERS_THREADS_SMALL_H

#include "harness/participant/leader.h"

/* The parameters of a trial, from the words of its command that have the same names. */
struct small_load {
    uint64_t work_ns; /* a thread's work in one piece */
    uint64_t gap_ns;  /* the main thread's serial work before each round */
    unsigned size;    /* the rows and columns of a matrix */
};

struct small_pattern {
    const char *name;
    /* Runs one round on the main thread. */
    void (*round)(const struct small_load *load);
    /* If this is not NULL, it runs a whole trial in place of small_time_rounds(). */
    void (*run)(struct participant_trial *trial, const struct small_pattern *pattern,
                const struct small_load *load);
};

/* Computes for a fixed number of steps, which take `ns` at 3 GHz. */
void small_work(uint64_t ns);

/* Runs and times the pattern's rounds until the trial ends. */
void small_time_rounds(struct participant_trial *trial, const struct small_pattern *pattern,
                       const struct small_load *load);

/* Serves trials of the patterns in a list that ends at an entry without a name. */
void small_serve(const struct small_pattern *patterns);

#endif
