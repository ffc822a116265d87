/*
 * Runs all of lull's parts together in one process, and checks their invariants.
 *
 * Each part runs in rounds: it creates its objects, takes some steps, and destroys them. A step
 * begins only after the effect of the previous one has been seen, so a later wake-up cannot hide a
 * lost one. A lost wake-up therefore makes the round hang. The calling process only monitors the
 * ranks, and reports the hang.
 *
 * A run may be divided into stages. Between two stages all parts pause, the ranks measure their
 * resources, and the waiting policies change. In such a run, half of the rounds use objects that
 * persist throughout it, instead of new ones.
 */
#ifndef LULL_TESTS_TORTURE_TORTURE_H
#define LULL_TESTS_TORTURE_TORTURE_H

#include "support/support.h"

enum {
    /* Rank 0 runs every part. The other ranks exist only as its peers in the job. */
    TORTURE_RANKS = 3
};

struct torture {
    uint64_t length_ns;    /* each part runs at least one round, however long it takes */
    uint64_t stage_ns;     /* 0 for a run without stages */
    uint64_t seed;         /* it also picks the first policies, and whether to trace */
    unsigned rest_percent; /* the share of each second in which no round begins */
    /* How long all threads must sleep to count as a hang. The default is 10. */
    unsigned hang_timeout_s;
    const char *only; /* the name of the one part to run, or NULL */
    /* Optional: runs in each rank before it uses lull. */
    void (*prepare)(void);
    /*
     * Optional. Both are called repeatedly: background() on a thread of rank 0, and disturb() in
     * the calling process.
     */
    void (*background)(void);
    void (*disturb)(const pid_t ranks[TORTURE_RANKS], uint64_t *random);
};

/* Prints what was done. After a failure, it names the part and the seed and returns false. */
bool torture_run(const struct torture *options);

/* Calls visit() for each thread that the process has now. */
void torture_each_thread(pid_t process, void (*visit)(pid_t thread, void *arg), void *arg);

#endif
