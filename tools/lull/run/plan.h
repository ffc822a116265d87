/*
 * The types that the processes of `lull run` share. It uses two processes, so that one is left to
 * clean up when the other is killed:
 *
 *     launcher --- supervisor --- ranks --- whatever they start
 *
 * The launcher is the process that the user started. It forwards signals to the supervisor, which
 * starts the ranks, waits for them and ends them. Both are subreapers, so every orphaned descendant
 * becomes their child, even after setsid() or a double fork.
 *
 * The ranks stay in the launcher's process group. To a terminal and a shell they are therefore one
 * command: they read the keyboard directly, and get Ctrl-C and Ctrl-Z directly. The supervisor
 * moves to a session of its own before any rank runs, so that it survives a SIGKILL to that whole
 * group.
 */
#ifndef LULL_CLI_RUN_PLAN_H
#define LULL_CLI_RUN_PLAN_H

#include "run/binding.h"

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* What the user asked for. */
struct run_plan {
    int size;
    uint64_t grace_ns;
    enum binding binding;
    char **argv;
    char path[PATH_MAX]; /* the program's path */
};

struct run_signals {
    sigset_t watched; /* blocked, and read from a signalfd */
    /* The signal mask and SIGCHLD action that the launcher inherited. The ranks get these back. */
    sigset_t mask;
    struct sigaction on_child;
};

/*
 * A signal that the launcher forwards to the supervisor over their socket. In the other direction,
 * the socket carries the supervisor's error messages.
 */
struct forwarded_signal {
    int signal;
    int from_keyboard; /* if so, the launcher's whole process group has received it already */
};

/* Whether the signal asks the job to end. */
static inline bool run_is_ending_signal(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

#endif
