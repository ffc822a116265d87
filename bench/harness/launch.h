/* Starting a subject's processes. */
#ifndef LULL_BENCH_LAUNCH_H
#define LULL_BENCH_LAUNCH_H

#include "harness/case.h"

/* The folder of the peers' programs. NULL means "peers" beside the folder that holds the tool. */
bool launch_init(const char *folder);

bool launch_is_installed(const struct subject *subject);

/* The signal that ends one of the subject's processes and leaves nothing behind. */
int launch_ending_signal(const struct subject *subject);

/*
 * Starts the subject, whose parties then connect to the socket called `control`. Fills in
 * `children`, which has room for `parties`, and returns how many there are.
 */
unsigned launch_subject(const struct subject *subject, const struct regime *regime,
                        unsigned parties, const char *control, pid_t *children);

/*
 * `lull bench --bind FIRST PROGRAM...`, which mpirun starts for a subject with BIND_RANKS. It pins
 * itself to CPU number FIRST plus its rank, as host_bind() counts them, and becomes PROGRAM.
 */
_Noreturn void launch_bound(const char *first, char **program);

#endif
