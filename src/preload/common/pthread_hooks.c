#include "preload/common/pthread_hooks.h"

#include "preload/common/hooks.h"
#include "preload/common/team_size.h"
#include "wait/condition.h"
#include "wait/yield_loop.h"

#include <sched.h>

/* lull takes over only one copy of libomp. */
static struct lull_extent libomp;

LULL_THREAD_LOCAL struct lull_hooked_thread lull_hooked_thread;

static int on_openmp_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    /*
     * libomp starts and stops its hidden helper threads with static condition variables, and takes
     * any return from those for a signal. A spurious wake-up would hang `target nowait`. The
     * condition variables of its teams are on the heap, and it waits for those in a loop.
     */
    if (lull_extent_contains(libomp, (uintptr_t)cond)) {
        return pthread_cond_wait(cond, mutex);
    }
    uintptr_t site = (uintptr_t)__builtin_return_address(0);
    int error = lull_condition_wait(cond, mutex, lull_team_wait_options(LULL_RUNTIME_OPENMP, site));
    lull_hooked_thread.last_waited_at = lull_now();
    return error;
}

static int on_blas_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    uintptr_t site = (uintptr_t)__builtin_return_address(0);
    return lull_condition_wait(cond, mutex, lull_team_wait_options(LULL_RUNTIME_BLAS, site));
}

static int on_signal(pthread_cond_t *cond)
{
    lull_hooked_thread.signals++;
    return lull_condition_signal(cond);
}

/* A thread of a busy team may only ever yield, so it is counted here as well as in its waits. */
static uint64_t serve_yield(enum lull_runtime runtime, uintptr_t site, bool may_be_working)
{
    if (LULL_UNLIKELY(lull_preload_measures)) {
        lull_team_size_count(site);
    }
    return lull_yield_loop_step(site, lull_team_name(runtime), may_be_working,
                                lull_preload_measures);
}

/* libomp also yields after each task that it has run. */
static int on_openmp_yield(void)
{
    lull_hooked_thread.last_waited_at =
        serve_yield(LULL_RUNTIME_OPENMP, (uintptr_t)__builtin_return_address(0), true);
    return 0;
}

static int on_blas_yield(void)
{
    serve_yield(LULL_RUNTIME_BLAS, (uintptr_t)__builtin_return_address(0), false);
    return 0;
}

const char *lull_hook_pthreads(const struct lull_object *object, enum lull_runtime runtime)
{
    if (!lull_object_imports(object, "pthread_cond_wait")) {
        return LULL_TEAM_UNKNOWN_BUILD;
    }
    if (!lull_hook_import(object, "pthread_cond_signal", (lull_function)on_signal)) {
        return LULL_TEAM_READ_ONLY_GOT;
    }
    if (runtime == LULL_RUNTIME_OPENMP) {
        libomp = lull_object_extent(object);
    }
    lull_hook_import(object, "pthread_cond_wait",
                     (lull_function)(runtime == LULL_RUNTIME_BLAS ? on_blas_wait : on_openmp_wait));
    lull_hook_import(
        object, "sched_yield",
        (lull_function)(runtime == LULL_RUNTIME_BLAS ? on_blas_yield : on_openmp_yield));
    return NULL;
}

void lull_unhook_pthreads(const struct lull_object *object)
{
    lull_hook_import(object, "sched_yield", (lull_function)sched_yield);
    lull_hook_import(object, "pthread_cond_wait", (lull_function)pthread_cond_wait);
    lull_hook_import(object, "pthread_cond_signal", (lull_function)pthread_cond_signal);
}
