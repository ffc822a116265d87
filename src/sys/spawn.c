/* Starts lull's own threads. See spawn.h. */
#include "sys/spawn.h"

#include "sys/error.h"
#include "sys/futex.h"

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

/* What a thread that sets its own affinity is given. It is on the stack of the thread's creator. */
struct pinned_start {
    const struct lull_cpu_mask *cpus;
    void *(*run)(void *arg);
    void *arg;
    _Atomic uint32_t error; /* NOT_PINNED_YET, 0 or an errno */
};

enum {
    NOT_PINNED_YET = INT32_MAX
};

static void *pin_and_run(void *argument)
{
    struct pinned_start *start = argument;
    void *(*run)(void *) = start->run;
    void *arg = start->arg;
    int error = sched_setaffinity(0, sizeof *start->cpus, start->cpus->sets) == 0 ? 0 : errno;
    /* `start` may be gone after this store. The wake uses only its address. */
    atomic_store(&start->error, (uint32_t)error);
    lull_futex_wake(&start->error, 1, false);
    return error == 0 ? run(arg) : NULL;
}

/*
 * The thread sets its affinity itself, since pthread_attr_setaffinity_np() fails badly in glibc
 * 2.28. If the kernel refuses the mask, pthread_create() returns while the new thread is still
 * being cancelled. That thread then loads libgcc_s, and aborts the process if there is none.
 */
static int create_pinned(pthread_t *thread, const struct lull_cpu_mask *cpus,
                         void *(*run)(void *arg), void *arg)
{
    struct pinned_start start = {cpus, run, arg, NOT_PINNED_YET};
    int error = pthread_create(thread, NULL, pin_and_run, &start);
    if (error != 0) {
        return error;
    }
    while ((error = (int)atomic_load(&start.error)) == NOT_PINNED_YET) {
        lull_futex_wait(&start.error, NOT_PINNED_YET, false, UINT64_MAX, false);
    }
    if (error != 0) {
        pthread_join(*thread, NULL);
    }
    return error;
}

int lull_spawn(pthread_t *thread, const char *thread_name, const struct lull_cpu_mask *cpus,
               void *(*run)(void *arg), void *arg)
{
    sigset_t blocked;
    sigset_t saved;
    lull_spawn_signal_mask(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    int error = cpus != NULL ? create_pinned(thread, cpus, run, arg)
                             : pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    const char *reason = error == EINVAL ? "the process may use none of its CPUs" : strerror(error);
    return error == 0 ? 0 : lull_set_error(-error, "cannot start %s: %s", thread_name, reason);
}
