/* Hearing of a thread's exit. */
#ifndef LULL_SYS_EXIT_H
#define LULL_SYS_EXIT_H

#include <stdatomic.h>

/* A static one, with `run` filled in. */
struct lull_exit_hook {
    void (*run)(void *unused);
    atomic_uint key; /* plus one; 0 until the system has granted one */
};

/* Has the calling thread run the hook as it exits. It fails with a sentence, and may be retried. */
int lull_exit_hook_set(struct lull_exit_hook *hook);

void lull_exit_hook_clear(struct lull_exit_hook *hook);

#endif
