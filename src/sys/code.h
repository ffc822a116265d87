/*
 * Cross-modifying code: makes CPUs discard instructions that they fetched before the code was
 * changed. These functions preserve errno.
 */
#ifndef LULL_SYS_CODE_H
#define LULL_SYS_CODE_H

#include <stdbool.h>
#include <stddef.h>

/* Call it before lull_code_publish(). The first call in a process can take milliseconds. */
void lull_code_register(void);

/*
 * Flushes the caches for the changed range, and makes every thread of the process refetch its
 * instructions. Returns false if the kernel refuses the second step. Each thread must then call
 * lull_code_refetch() itself.
 */
bool lull_code_publish(const void *code, size_t size);

/* Makes the calling thread refetch its instructions. Async-signal-safe. */
void lull_code_refetch(void);

#endif
