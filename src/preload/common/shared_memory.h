/* Memory that a user's processes on one host find by name, whenever and however they started. */
#ifndef LULL_PRELOAD_SHARED_MEMORY_H
#define LULL_PRELOAD_SHARED_MEMORY_H

#include <stddef.h>
#include <stdint.h>

/*
 * Maps the memory of that name and size, which is all zeroes if no process has it mapped. It has no
 * file, and goes with the last process. Returns NULL with errno if the kernel refuses.
 */
void *lull_shared_memory_attach(uint64_t name, size_t bytes);

/* FNV-1a, for making names. */
uint64_t lull_hash_text(const char *text);

#endif
