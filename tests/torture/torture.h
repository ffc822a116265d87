/*
 * All of lull's parts at work together in one process, with their invariants checked.
 *
 * Each part runs rounds: it makes its objects, does some steps and destroys them. A step is not
 * followed by the next until its effect has been seen, so no later wake-up can stand in for one
 * that was lost. The round then never ends, and the caller's process, which only watches, says so.
 *
 * A run may have stages. Between two, all parts stand still, the ranks measure what they hold and
 * the policies change. Half of its rounds use, in place of new objects, ones that last throughout.
 */
#ifndef LULL_TESTS_TORTURE_TORTURE_H
#define LULL_TESTS_TORTURE_TORTURE_H

#include "support/support.h"

enum {
    /* Rank 0 runs every part. The others are there for it to have a job with. */
    TORTURE_RANKS = 3
};

struct torture {
    uint64_t length_ns;    /* each part also gets one round, however long that takes */
    uint64_t stage_ns;     /* 0 for a run without stages */
    uint64_t seed;         /* it also picks the first policies, and whether to trace */
    unsigned rest_percent; /* of each second, in which no round begins */
    unsigned patience_s;   /* for which all threads must sleep to count as a hang. Default 10 */
    const char *only;      /* the name of the one part to run, or NULL */
    /* Optional: runs in each rank before it uses lull. */
    void (*prepare)(void);
    /* Optional: these run again and again, on a thread of rank 0 and in the caller. */
    void (*beside)(void);
    void (*disturb)(const pid_t ranks[TORTURE_RANKS], uint64_t *random);
};

/* Prints what was done. After a failure, it names the part and the seed and returns false. */
bool torture_run(const struct torture *options);

/* Calls visit() for each thread that the process has now. */
void torture_each_thread(pid_t process, void (*visit)(pid_t thread, void *arg), void *arg);

#endif
