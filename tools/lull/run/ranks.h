/* The ranks' processes, as their parent sees them. */
#ifndef LULL_CLI_RUN_RANKS_H
#define LULL_CLI_RUN_RANKS_H

#include "run/run.h"

#include <lull/job.h>

#include <stdatomic.h>
#include <sys/types.h>

struct ranks {
    pid_t pids[LULL_MAX_HOST_RANKS]; /* 0 once waited for */
    int started;
    int running;
    int gate;               /* the ranks wait until this is closed */
    atomic_int *exec_error; /* shared with them: the errno of one that could not run the program */
};

/*
 * Forks the ranks, which wait with their signals blocked. So the program starts in all of them or
 * in none. Returns 0, or prints a message and returns the exit status.
 */
int ranks_create(struct ranks *ranks, const struct run_plan *plan,
                 const struct run_signals *signals);

/* Lets them run the program. */
void ranks_release(struct ranks *ranks);

/* Signals those that are running, but for any in the process group `except`, which may be 0. */
void ranks_signal(const struct ranks *ranks, int signal, pid_t except);

/* Notes that `pid` has been waited for. Returns its rank, or -1 if it is not a rank. */
int ranks_forget(struct ranks *ranks, pid_t pid);

#endif
