/* Shared memory that a user's processes on one host find by name, however they were started. */
#ifndef LULL_PRELOAD_SHARED_MEMORY_H
#define LULL_PRELOAD_SHARED_MEMORY_H

#include <stddef.h>
#include <stdint.h>

/*
 * Maps the memory of that name and size. It is all zeroes unless another process has it mapped. It
 * has no file, and is freed when the last process exits. Returns NULL and sets errno if the kernel
 * refuses.
 */
void *lull_shared_memory_attach(uint64_t name, size_t bytes);

/* Returns the FNV-1a hash of the text, for use as a name. */
uint64_t lull_hash_text(const char *text);

#endif
