/*
 * An idle worker of OpenBLAS spins for 2^OPENBLAS_THREAD_TIMEOUT cycles and then waits on a
 * condition variable. lull shortens the spin to almost nothing and serves the condition variable.
 *
 * Inside a call, threads wait for each other in loops that call sched_yield() in some builds, which
 * lull also serves, and only spin in others, which lull cannot see.
 */
#include "preload/blas/openblas.h"

#include "preload/common/hooks.h"
#include "preload/common/pthread_hooks.h"

#include <string.h>

/*
 * Before 0.2.20, a caller tests whether a worker sleeps without taking its mutex, and so misses a
 * worker that is just falling asleep. The long default spin hides that. The second of these
 * functions came with 0.2.20.
 */
static bool loses_wake_ups(const struct lull_object *object)
{
    return lull_object_function(object, "blas_level1_thread") != NULL &&
           lull_object_function(object, "blas_level1_thread_with_return_value") == NULL;
}

static const char *take_over(const struct lull_object *object)
{
    if (strcasestr(lull_object_soname(object), "blas") == NULL) {
        return LULL_TEAM_STATIC_COPY;
    }
    if (loses_wake_ups(object)) {
        return "versions before 0.2.20 can hang if their workers sleep early";
    }
    return lull_hook_pthreads(object, LULL_RUNTIME_BLAS);
}

static char *on_getenv(const char *name)
{
    static const char *const policies[] = {"OPENBLAS_THREAD_TIMEOUT", NULL};
    static const struct lull_team_library openblas = {LULL_RUNTIME_BLAS, "OpenBLAS", policies,
                                                      take_over};
    static char shortest_timeout[] = "4";
    return lull_team_getenv(&openblas, __builtin_return_address(0), name, policies[0],
                            shortest_timeout);
}

void lull_openblas_inspect(const struct lull_object *object)
{
    /* Some builds rename or hide their symbols. Builds without threads of their own do not wait. */
    if ((lull_object_function(object, "exec_blas_async_wait") != NULL ||
         strstr(object->path, "openblas") != NULL) &&
        lull_object_imports(object, "pthread_cond_wait")) {
        lull_hook_import(object, "getenv", (lull_function)on_getenv);
    }
}
