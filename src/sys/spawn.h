/* What a thread that lull starts for the caller is given. */
#ifndef LULL_SYS_SPAWN_H
#define LULL_SYS_SPAWN_H

#include "sys/affinity.h"

#include <signal.h>

/* The CPUs that options list, or with none the main thread's. A sentence calls the thread `who`. */
int lull_spawn_choose_cpus(const char *who, const int *cpus, size_t cpu_count,
                           struct lull_cpu_mask *mask);

/* Every signal but the faults. */
void lull_spawn_signal_mask(sigset_t *blocked);

#endif
