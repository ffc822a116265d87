/* The rounds of the message benchmarks, for the leader and the follower of a pair. */
#include "harness/participant/channel.h"

#include "harness/participant/leader.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WORD_BYTES = sizeof(uint64_t),
    WORDS_PER_LINE = 64 / WORD_BYTES,
    PAGE_BYTES = 4096
};

void channel_reject(const struct channel *channel, size_t size)
{
    participant_die("participant %u got a wrong message of %zu bytes; it expected %u of %zu bytes, "
                    "with sequence number %" PRIu64,
                    channel->index, size, channel->missing, channel->size_in, channel->sequence);
}

/* Apart from the first and the last, each word of a message holds its own index. */
void channel_read_every_line(const struct channel *channel, const void *data)
{
    size_t lines = channel->size_in / WORD_BYTES / WORDS_PER_LINE;
    uint64_t sum = 0;
    for (size_t line = 1; line < lines; line++) {
        uint64_t word;
        memcpy(&word, (const char *)data + line * WORDS_PER_LINE * WORD_BYTES, sizeof word);
        sum += word;
    }
    if (sum != (uint64_t)lines * (lines - 1) / 2 * WORDS_PER_LINE)
        channel_reject(channel, channel->size_in);
}

static void resize_out(struct channel *channel, size_t size)
{
    if (size == channel->size_out)
        return;
    free(channel->out);
    channel->out = aligned_alloc(PAGE_BYTES, (size / PAGE_BYTES + 1) * PAGE_BYTES);
    if (channel->out == NULL)
        participant_die("cannot allocate a message of %zu bytes", size);
    for (size_t word = 0; word < size / WORD_BYTES; word++)
        channel->out[word] = word;
    channel->size_out = size;
}

static void send_numbered(struct channel *channel, uint64_t sequence, unsigned count)
{
    if (channel->work != 0)
        bench_work_unevenly(&channel->random, channel->work);
    if (channel->size_out < WORD_BYTES) {
        channel->out[0] = (sequence & UINT8_MAX) * UINT64_C(0x0101010101010101);
    } else {
        channel->out[0] = sequence;
        channel->out[channel->size_out / WORD_BYTES - 1] = sequence;
    }
    channel->send(channel, count);
}

static void next_sequence(struct channel *channel)
{
    channel->sequence = (channel->sequence + 2) & CHANNEL_SEQUENCE_MASK;
}

static void lead_round(void *arg, bool last)
{
    struct channel *channel = arg;
    channel->missing = channel->window;
    send_numbered(channel, channel->sequence | last, 1);
    channel->receive(channel);
    next_sequence(channel);
}

static void follow(struct participant_trial *trial, struct channel *channel)
{
    bool is_idle = participant_verb_is(trial, "idle");
    channel->missing = 1;
    for (bool last = false; !last;) {
        channel->receive(channel);
        participant_record_wakeup(trial, is_idle);
        last = channel->is_last;
        uint64_t echo = channel->sequence | last;
        /* The next request can arrive while the answer is being sent, so get ready for it first. */
        next_sequence(channel);
        channel->missing = 1;
        send_numbered(channel, echo, channel->window);
    }
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    struct channel *channel = arg;
    size_t size = protocol_number(trial->command, "size", WORD_BYTES);
    unsigned window = (unsigned)protocol_number(trial->command, "window", 0);
    if (size == 0 || size > CHANNEL_MAX_BYTES || (size > WORD_BYTES && size % WORD_BYTES != 0) ||
        window > CHANNEL_MAX_WINDOW)
        participant_die("bad size or window: %s", trial->command);

    bool leads = channel->index % 2 == 0;
    size_t request = window != 0 ? WORD_BYTES : size;
    resize_out(channel, leads ? request : size);
    channel->size_in = leads ? size : request;
    channel->window = window != 0 ? window : 1;
    channel->reads_every_line = protocol_number(trial->command, "read", 0) != 0;
    channel->work = protocol_number(trial->command, "work", 0);
    if (leads)
        leader_run(trial, lead_round, channel, window != 0 ? window : 2);
    else
        follow(trial, channel);
}

void channel_serve(struct channel *channel)
{
    channel->sequence = 2; /* so that zeroed memory is not a valid message */
    channel->random = channel->index;
    participant_serve(channel->index, run_trial, channel);
    free(channel->out);
}
