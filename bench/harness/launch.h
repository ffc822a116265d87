/* Starts the processes of a subject. */
#ifndef LULL_BENCH_HARNESS_LAUNCH_H
#define LULL_BENCH_HARNESS_LAUNCH_H

#include "harness/case.h"

/*
 * Finds this program, the `lull` tool and the folder of the peers' programs. A NULL `folder`
 * selects "peers" beside the tool's own folder. Returns false, after printing an error message, if
 * the tool is missing.
 */
bool launch_init(const char *folder);

/* Whether everything that the subject needs was built. */
bool launch_is_installed(const struct subject *subject);

/* Returns the signal that ends one of the subject's processes without leaving files behind. */
int launch_termination_signal(const struct subject *subject);

/*
 * Starts the subject, whose participants then connect to the socket named `control`. Stores the
 * processes' IDs in `children`, which has room for `participants`, and returns their number.
 */
unsigned launch_subject(const struct subject *subject, const struct regime *regime,
                        unsigned participants, const char *control, pid_t *children);

/*
 * Implements `lull-bench --bind FIRST PROGRAM...`, which mpirun starts for a subject with
 * BIND_RANKS. It binds the process to CPU number FIRST plus its rank, as host_bind() counts them,
 * and then executes PROGRAM.
 */
_Noreturn void launch_exec_bound(const char *first, char **program);

#endif
