/*
 * `lull run` is two processes, so that one is left to clean up when the other is killed:
 *
 *     launcher --- keeper --- ranks --- whatever they start
 *
 * The launcher is the process that the user knows. It passes signals to the keeper, which starts
 * the ranks, waits for them and ends them. Both are subreapers, so no descendant gets out from
 * under them, even by setsid() or a double fork.
 *
 * The ranks stay in the launcher's process group. To a terminal and a shell they are therefore one
 * command: they read the keyboard, and get Ctrl-C and Ctrl-Z, directly. The keeper moves to a
 * session of its own before any rank runs, so that it outlives a SIGKILL to that whole group.
 */
#ifndef LULL_CLI_RUN_RUN_H
#define LULL_CLI_RUN_RUN_H

#include "run/binding.h"

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* As env(1) and the shells use them. */
enum {
    RUN_STATUS_FAILED = 125,
    RUN_STATUS_CANNOT_RUN = 126,
    RUN_STATUS_NOT_FOUND = 127,
    RUN_STATUS_SIGNAL = 128 /* plus the signal's number */
};

#define RUN_SECOND_NS UINT64_C(1000000000)

/* What the user asked for. */
struct run_plan {
    int size;
    uint64_t grace_ns;
    enum binding binding;
    char **argv;
    char path[PATH_MAX]; /* of the program */
};

struct run_signals {
    sigset_t watched; /* blocked, and read from a signalfd */
    /* As the launcher was given them, and as the ranks get them. */
    sigset_t mask;
    struct sigaction on_child;
};

/* What the launcher tells the keeper. The keeper sends back text for standard error. */
struct run_notice {
    int signal;
    int from_keyboard; /* so the launcher's process group has it already */
};

/* Each is the rest of its process's life, and returns the job's exit status. */
int launcher_main(const struct run_plan *plan);
int keeper_main(const struct run_plan *plan, const struct run_signals *signals, int launcher,
                int signal_fd);

/* Whether the signal asks the job to end. */
static inline bool run_is_ending_signal(int signal)
{
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

#endif
