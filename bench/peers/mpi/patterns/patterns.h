/*
 * Small MPI programs, one for each way that programs wait. They know nothing of lull or of its
 * harness, so both the benchmarks and the tests run them. A wrong result or an error of MPI's ends
 * the job.
 */
#ifndef LULL_BENCH_PATTERNS_H
#define LULL_BENCH_PATTERNS_H

#include <stdbool.h>
#include <stdint.h>

struct pattern_run {
    /* The size of a piece of work, as the time that its fixed number of steps takes at 3 GHz. */
    uint64_t work_ns;
    /* Whether the round that follows `rounds` earlier ones is the last. Any thread may ask. */
    bool (*is_last)(uint64_t rounds);
};

/* Every rank of MPI_COMM_WORLD makes each of these calls. */
struct pattern {
    const char *name;
    /* Returns this rank's share of the rounds that were done. Leaves nothing running. */
    uint64_t (*run)(const struct pattern_run *run);
    /* Optional. Any number of runs may come between them. */
    void (*open)(void);
    void (*close)(void);
};

/*
 * Initialises MPI, and returns the rank. Only `threads` and `listener` need MPI_THREAD_MULTIPLE.
 *
 * `spawn` starts this same program, behind the shell words in $PATTERN_WRAPPER if that is set. In
 * that process the call plays the peer's part and does not return.
 */
int patterns_init(bool has_threads);

/* Closes the current pattern and opens the one named by the word at `name`, unless it is open. */
const struct pattern *patterns_select(const char *name);

/* Closes the current pattern and finalises MPI. */
void patterns_finalize(void);

#endif
