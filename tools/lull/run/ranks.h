/* The supervisor's record of the rank processes. */
#ifndef LULL_CLI_RUN_RANKS_H
#define LULL_CLI_RUN_RANKS_H

#include "run/plan.h"

#include <lull/job.h>

#include <stdatomic.h>
#include <sys/types.h>

struct ranks {
    pid_t pids[LULL_MAX_HOST_RANKS]; /* 0 once reaped */
    int started;
    int running;
    int start_pipe; /* the write end of a pipe; the ranks wait until it is closed */
    /* Shared memory, in which a rank stores its errno if it cannot exec the program. */
    atomic_int *exec_error;
};

/*
 * Forks the ranks, which then wait for ranks_release() with their signals blocked. So if a fork
 * fails, the program starts in none of them. Returns 0, or prints a message and returns the exit
 * status.
 */
int ranks_create(struct ranks *ranks, const struct run_plan *plan,
                 const struct run_signals *signals);

/* Lets the ranks exec the program. */
void ranks_release(struct ranks *ranks);

/* Signals the running ranks, except those in the process group `except`, which may be 0. */
void ranks_signal(const struct ranks *ranks, int signal, pid_t except);

/* Records that `pid` has been reaped. Returns its rank, or -1 if it is not a rank. */
int ranks_mark_reaped(struct ranks *ranks, pid_t pid);

#endif
