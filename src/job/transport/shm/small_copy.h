/* Copying a small message without a call of memcpy(). */
#ifndef LULL_JOB_TRANSPORT_SHM_SMALL_COPY_H
#define LULL_JOB_TRANSPORT_SHM_SMALL_COPY_H

#include "sys/cpu.h"

#include <string.h>

/* Copies the first and the last `width` bytes, which may overlap. */
LULL_INLINE void lull_copy_ends(char *to, const char *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

/* Copies up to 48 bytes with a few moves of fixed size. */
LULL_INLINE void lull_copy_small(char *to, const char *from, size_t size)
{
    if (size == 8) {
        memcpy(to, from, 8);
    } else if (size > 16) {
        lull_copy_ends(to, from, size, 16);
        memcpy(to + size / 2 - 8, from + size / 2 - 8, 16);
    } else if (size > 8) {
        lull_copy_ends(to, from, size, 8);
    } else if (size >= 4) {
        lull_copy_ends(to, from, size, 4);
    } else if (size > 0) {
        lull_copy_ends(to, from, size, 1);
        to[size / 2] = from[size / 2];
    }
}

#endif
