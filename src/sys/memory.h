/* Allocation for structs whose fields are aligned to cache lines. */
#ifndef LULL_SYS_MEMORY_H
#define LULL_SYS_MEMORY_H

#include "sys/cpu.h"

#include <stdlib.h>
#include <string.h>

static inline size_t lull_round_to_lines(size_t bytes)
{
    return (bytes + LULL_LINE_BYTES - 1) / LULL_LINE_BYTES * LULL_LINE_BYTES;
}

/* Allocates zeroed, whole cache lines, which free() releases. Returns NULL on failure. */
static inline void *lull_allocate_lines(size_t bytes)
{
    size_t rounded = lull_round_to_lines(bytes);
    void *memory = aligned_alloc(LULL_LINE_BYTES, rounded);
    return memory != NULL ? memset(memory, 0, rounded) : NULL;
}

#endif
