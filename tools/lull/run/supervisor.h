/* The supervisor is the parent of the ranks. plan.h describes its role. */
#ifndef LULL_CLI_RUN_SUPERVISOR_H
#define LULL_CLI_RUN_SUPERVISOR_H

#include "run/plan.h"

/*
 * Starts the ranks, runs the job to its end, and returns its exit status. `launcher` is the socket
 * to the launcher, and `signal_fd` is a signalfd for the watched signals.
 */
int supervisor_main(const struct run_plan *plan, const struct run_signals *signals, int launcher,
                    int signal_fd);

#endif
