/*
 * The message benchmarks, over any means of sending messages. Participants 2n and 2n + 1 form a
 * pair, and the even one is its leader. A round is one message each way. If the command has
 * `window=N`, a round is instead an 8-byte request that is answered by N messages.
 *
 * The command may also give the messages' `size`, the mean steps of `work` before each send, and
 * `read=1` to make the receiver read every cache line.
 *
 * Every message starts and ends with its round's sequence number. That number is even, and its low
 * bit is set to mark the last round of a trial.
 */
#ifndef LULL_BENCH_PARTICIPANT_CHANNEL_H
#define LULL_BENCH_PARTICIPANT_CHANNEL_H

#include "harness/participant/participant.h"

#include <string.h>

enum {
    CHANNEL_MAX_BYTES = 4 << 20,
    CHANNEL_MAX_WINDOW = 64,
    /* The mask leaves one bit of a futex word free, which the fixed policies need. */
    CHANNEL_SEQUENCE_MASK = 0x7fffffff
};

/* One participant's end of the connection to its partner. */
struct channel {
    /* Sends `count` copies of the first `size_out` bytes of `out` to participant `index ^ 1`. */
    void (*send)(struct channel *channel, unsigned count);
    /*
     * Calls channel_deliver() for each message that arrives, until `missing` is 0. `send` may
     * deliver messages too.
     */
    void (*receive)(struct channel *channel);
    void *arg;
    unsigned index;

    /* channel_serve() sets the remaining fields. */
    uint64_t *out;
    size_t size_out;
    size_t size_in;
    unsigned missing; /* the messages of this round that have yet to arrive */
    unsigned window;
    uint64_t sequence; /* the sequence number expected, without its low bit */
    bool is_last;
    bool reads_every_line;
    uint64_t work;
    uint64_t random;
};

/* Serves as participant `index`, running trials until the harness sends "quit". */
void channel_serve(struct channel *channel);

/* The slow paths of channel_deliver(). The first reports a wrong message and ends the process. */
_Noreturn void channel_reject(const struct channel *channel, size_t size);
void channel_read_every_line(const struct channel *channel, const void *data);

/* Verifies a message that has arrived and counts it. A wrong message ends the process. */
static inline void channel_deliver(struct channel *channel, const void *data, size_t size)
{
    if (size != channel->size_in || channel->missing == 0)
        channel_reject(channel, size);
    const unsigned char *bytes = data;
    uint64_t first = bytes[0];
    uint64_t last = bytes[size - 1];
    uint64_t expected = channel->sequence & UINT8_MAX;
    if (size >= sizeof first) {
        memcpy(&first, bytes, sizeof first);
        memcpy(&last, bytes + size - sizeof last, sizeof last);
        expected = channel->sequence;
    }
    if (first != last || (first ^ expected) > 1)
        channel_reject(channel, size);
    if (channel->reads_every_line)
        channel_read_every_line(channel, data);
    channel->is_last = first & 1;
    channel->missing--;
}

#endif
