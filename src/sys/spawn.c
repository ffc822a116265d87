/* Starts lull's own threads. See spawn.h. */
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

int lull_spawn(pthread_t *thread, const char *thread_name, const struct lull_cpu_mask *cpus,
               void *(*run)(void *arg), void *arg)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error =
        cpus != NULL ? pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus->sets) : 0;
    if (error == 0) {
        sigset_t blocked;
        sigset_t saved;
        lull_spawn_signal_mask(&blocked);
        pthread_sigmask(SIG_SETMASK, &blocked, &saved);
        error = pthread_create(thread, cpus != NULL ? &attributes : NULL, run, arg);
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
    }
    pthread_attr_destroy(&attributes);
    const char *reason = error == EINVAL ? "the process may use none of its CPUs" : strerror(error);
    return error == 0 ? 0 : lull_set_error(-error, "cannot start %s: %s", thread_name, reason);
}
