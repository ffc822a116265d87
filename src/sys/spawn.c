/* Chooses the affinity and the signal mask of a new thread. */
#include "sys/spawn.h"

#include "sys/error.h"

#include <string.h>
#include <unistd.h>

int lull_spawn_choose_cpus(const char *thread_name, const int *cpus, size_t cpu_count,
                           struct lull_cpu_mask *mask)
{
    if (cpu_count == 0) {
        /* Use the main thread's mask, since the caller may be pinned to the CPU it computes on. */
        return sched_getaffinity(getpid(), sizeof *mask, mask->sets) == 0
                   ? 0
                   : lull_fail_errno("read the process's CPUs");
    }
    if (cpus == NULL) {
        return lull_set_error(-EINVAL, "%s has a `cpu_count` and no `cpus`", thread_name);
    }
    memset(mask, 0, sizeof *mask);
    for (size_t index = 0; index < cpu_count; index++) {
        if (cpus[index] < 0 || cpus[index] >= LULL_MAX_CPUS) {
            return lull_set_error(-EINVAL, "%s cannot run on CPU %d", thread_name, cpus[index]);
        }
        CPU_SET_S((size_t)cpus[index], sizeof *mask, mask->sets);
    }
    return 0;
}

void lull_spawn_signal_mask(sigset_t *blocked)
{
    /* The kernel kills the process if a thread faults while the fault's signal is blocked. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigfillset(blocked);
    for (size_t index = 0; index < sizeof faults / sizeof *faults; index++) {
        sigdelset(blocked, faults[index]);
    }
}
