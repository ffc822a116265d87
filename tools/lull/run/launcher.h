/* The launcher is the process that the user started. plan.h describes its role. */
#ifndef LULL_CLI_RUN_LAUNCHER_H
#define LULL_CLI_RUN_LAUNCHER_H

#include "run/plan.h"

/* Runs the job to its end, and returns its exit status. */
int launcher_main(const struct run_plan *plan);

#endif
