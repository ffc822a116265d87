/* Tells an object that was inherited through fork from one that this process created. */
#ifndef LULL_SYS_FORK_H
#define LULL_SYS_FORK_H

#include <stdbool.h>

/* Only the child of a fork writes it, while it has one thread. */
extern __attribute__((visibility("hidden"))) unsigned lull_fork_count;

/* Call it before noting the generation. False if there is no memory. */
bool lull_fork_count_start(void);

#endif
