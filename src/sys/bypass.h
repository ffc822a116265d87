/*
 * Copies with non-temporal stores. They bypass the caches and go straight to memory, so they do not
 * have to fetch a cache line from another CPU first.
 */
#ifndef LULL_SYS_BYPASS_H
#define LULL_SYS_BYPASS_H

#include "sys/cpu.h"

#include <string.h>

#if defined(LULL_CPU_X86)
#include <emmintrin.h>

#define LULL_CAN_BYPASS true

/* Like memcpy(), for at least one cache line. A later release store publishes the bytes. */
static inline void lull_copy_bypassing(char *to, const char *from, size_t size)
{
    size_t done = -(uintptr_t)to % LULL_LINE_BYTES;
    memcpy(to, from, done);
    for (; size - done >= LULL_LINE_BYTES; done += LULL_LINE_BYTES) {
        for (size_t at = done; at < done + LULL_LINE_BYTES; at += sizeof(__m128i)) {
            _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
        }
    }
    memcpy(to + done, from + done, size - done);
    /* Unlike other stores on x86, non-temporal stores are not ordered before later stores. */
    _mm_sfence();
}
#else
#define LULL_CAN_BYPASS false

static inline void lull_copy_bypassing(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
}
#endif

#endif
