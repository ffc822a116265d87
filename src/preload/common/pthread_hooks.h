/*
 * Hooks for a library whose threads loop on sched_yield() for a while and then wait on a condition
 * variable, as those of libomp and OpenBLAS do.
 */
#ifndef LULL_PRELOAD_PTHREAD_HOOKS_H
#define LULL_PRELOAD_PTHREAD_HOOKS_H

#include "preload/common/team.h"

/* What the calling thread has done in the hooks. */
struct lull_hooked_thread {
    uint64_t last_waited_at;
    uint64_t signals;
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_hooked_thread lull_hooked_thread;

/* Redirects that library's calls alone. The result is that of a lull_team_library's take_over(). */
const char *lull_hook_pthreads(const struct lull_object *object, enum lull_runtime runtime);

/* Undoes that. Threads may be waiting in the hooks meanwhile. */
void lull_unhook_pthreads(const struct lull_object *object);

#endif
