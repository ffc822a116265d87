/*
 * The fork count. An object stores it at creation, and a different value later shows that the
 * object was inherited through fork().
 */
#ifndef LULL_SYS_FORK_H
#define LULL_SYS_FORK_H

#include <stdbool.h>

/* Only a forked child writes it, while the child still has a single thread. */
extern __attribute__((visibility("hidden"))) unsigned lull_fork_count;

/* Call it before storing lull_fork_count. Returns false if there is no memory. */
bool lull_fork_count_start(void);

#endif
