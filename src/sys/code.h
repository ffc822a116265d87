/* Making CPUs drop instructions that they fetched before the code was changed. errno is kept. */
#ifndef LULL_SYS_CODE_H
#define LULL_SYS_CODE_H

#include <stdbool.h>
#include <stddef.h>

/* Must come before lull_code_publish(). A process's first call can take milliseconds. */
void lull_code_register(void);

/*
 * Brings the caches up to date with the changed range, and has every thread of the process refetch.
 * If the kernel refuses the second part it returns false, and each must call lull_code_refetch().
 */
bool lull_code_publish(const void *code, size_t size);

/* For the calling thread. Async-signal-safe. */
void lull_code_refetch(void);

#endif
