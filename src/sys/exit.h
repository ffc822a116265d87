/* Runs a function when a thread exits. */
#ifndef LULL_SYS_EXIT_H
#define LULL_SYS_EXIT_H

#include <stdatomic.h>

/* Define a hook with static storage, and set only `run`. */
struct lull_exit_hook {
    void (*run)(void *unused);
    atomic_uint key; /* the pthread key plus one, or 0 until the key has been created */
};

/*
 * Makes the calling thread run the hook when it exits. Returns 0, or a negative errno with an error
 * message. A failed call may be retried.
 */
int lull_exit_hook_set(struct lull_exit_hook *hook);

/* Undoes lull_exit_hook_set() for the calling thread. */
void lull_exit_hook_clear(struct lull_exit_hook *hook);

#endif
