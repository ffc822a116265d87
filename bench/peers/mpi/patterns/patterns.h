/*
 * Small MPI programs, one for each way in which real programs wait. They depend on neither lull nor
 * the harness, so both the benchmarks and the tests run them. A wrong result or an MPI error ends
 * the job.
 */
#ifndef LULL_BENCH_PEERS_PATTERNS_PATTERNS_H
#define LULL_BENCH_PEERS_PATTERNS_PATTERNS_H

#include <stdbool.h>
#include <stdint.h>

struct pattern_run {
    /* The size of a piece of work, as the time that its fixed number of steps takes at 3 GHz. */
    uint64_t work_ns;
    /* Returns whether the round after `rounds` earlier ones is the last. Any thread may call it. */
    bool (*is_last)(uint64_t rounds);
};

/* Every rank of MPI_COMM_WORLD makes each of these calls. */
struct pattern {
    const char *name;
    /* Runs the pattern, leaving nothing in flight, and returns this rank's share of the rounds. */
    uint64_t (*run)(const struct pattern_run *run);
    /* Optional set-up and clean-up. Any number of runs may come between them. */
    void (*open)(void);
    void (*close)(void);
};

/*
 * Initialises MPI and returns the rank. `has_threads` requests MPI_THREAD_MULTIPLE, which only the
 * `threads` and `listener` patterns need.
 *
 * The `spawn` pattern starts this same program, prefixed by the shell words in $PATTERN_WRAPPER if
 * that is set. In the spawned process this call runs that process's part, and never returns.
 */
int patterns_init(bool has_threads);

/*
 * Closes the current pattern and opens the one called `name`, unless that one is already open. The
 * name ends at a space or at the end of the string.
 */
const struct pattern *patterns_select(const char *name);

/* Closes the current pattern and finalises MPI. */
void patterns_finalize(void);

#endif
