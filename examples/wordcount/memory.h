#ifndef WORDCOUNT_MEMORY_H
#define WORDCOUNT_MEMORY_H

#include <stdio.h>
#include <stdlib.h>

/* Passes on what an allocator returned, or ends the program. */
static inline void *allocated(void *memory)
{
    if (memory == NULL) {
        fputs("wordcount: out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return memory;
}

#endif
