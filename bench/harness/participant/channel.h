/*
 * The message benchmarks, over any way of sending. Parties 2n and 2n + 1 are a pair, and the even
 * one leads. A round is a message each way or, with `window=N` in the command, a request of 8 bytes
 * that is answered by N messages. The command may also give `size`, `read=1` and `work`.
 *
 * Every message starts and ends with its round's stamp, whose low bit marks the turn's last round.
 */
#ifndef LULL_BENCH_LINK_H
#define LULL_BENCH_LINK_H

#include "harness/participant/participant.h"

#include <string.h>

enum {
    LINK_MOST_BYTES = 4 << 20,
    LINK_MOST_WINDOW = 64,
    /* A stamp and one more bit fit in a futex word. */
    LINK_STAMP_MASK = 0x7fffffff
};

struct link {
    /* Sends `count` messages, each the first `size_out` bytes of `out`, to party index ^ 1. */
    void (*send)(struct link *link, unsigned count);
    /* Calls link_take() for each message until none is `missing`. A send may do that too. */
    void (*receive)(struct link *link);
    void *arg;
    unsigned index;

    /* link_serve() sets the rest. */
    uint64_t *out;
    size_t size_out;
    size_t size_in;
    unsigned missing;
    unsigned window;
    uint64_t stamp; /* the one expected, less its low bit */
    bool is_last;
    bool reads_every_line;
    uint64_t work;
    uint64_t random;
};

void link_serve(struct link *link);

_Noreturn void link_reject(const struct link *link, size_t size);

void link_read_every_line(const struct link *link, const void *data);

/* Checks a message and counts it. */
static inline void link_take(struct link *link, const void *data, size_t size)
{
    if (size != link->size_in || link->missing == 0)
        link_reject(link, size);
    const unsigned char *bytes = data;
    uint64_t first = bytes[0];
    uint64_t last = bytes[size - 1];
    uint64_t expected = link->stamp & UINT8_MAX;
    if (size >= sizeof first) {
        memcpy(&first, bytes, sizeof first);
        memcpy(&last, bytes + size - sizeof last, sizeof last);
        expected = link->stamp;
    }
    if (first != last || (first ^ expected) > 1)
        link_reject(link, size);
    if (link->reads_every_line)
        link_read_every_line(link, data);
    link->is_last = first & 1;
    link->missing--;
}

#endif
