#include "harness/participant/channel.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WORD_BYTES = sizeof(uint64_t),
    WORDS_A_LINE = 64 / WORD_BYTES,
    PAGE_BYTES = 4096
};

void link_reject(const struct link *link, size_t size)
{
    party_die("party %u got a wrong message of %zu bytes; it expected %u of %zu, stamped %" PRIu64,
              link->index, size, link->missing, link->size_in, link->stamp);
}

/* Between its stamps, each word of a message holds its own index. */
void link_read_every_line(const struct link *link, const void *data)
{
    size_t lines = link->size_in / WORD_BYTES / WORDS_A_LINE;
    uint64_t sum = 0;
    for (size_t line = 1; line < lines; line++) {
        uint64_t word;
        memcpy(&word, (const char *)data + line * WORDS_A_LINE * WORD_BYTES, sizeof word);
        sum += word;
    }
    if (sum != (uint64_t)lines * (lines - 1) / 2 * WORDS_A_LINE)
        link_reject(link, link->size_in);
}

static void resize_out(struct link *link, size_t size)
{
    if (size == link->size_out)
        return;
    free(link->out);
    link->out = aligned_alloc(PAGE_BYTES, (size / PAGE_BYTES + 1) * PAGE_BYTES);
    if (link->out == NULL)
        party_die("cannot allocate a message of %zu bytes", size);
    for (size_t word = 0; word < size / WORD_BYTES; word++)
        link->out[word] = word;
    link->size_out = size;
}

static void send_stamped(struct link *link, uint64_t stamp, unsigned count)
{
    if (link->work != 0)
        party_work_unevenly(&link->random, link->work);
    if (link->size_out < WORD_BYTES) {
        link->out[0] = (stamp & UINT8_MAX) * UINT64_C(0x0101010101010101);
    } else {
        link->out[0] = stamp;
        link->out[link->size_out / WORD_BYTES - 1] = stamp;
    }
    link->send(link, count);
}

static void next_stamp(struct link *link)
{
    link->stamp = (link->stamp + 2) & LINK_STAMP_MASK;
}

static void lead_round(void *arg, bool last)
{
    struct link *link = arg;
    link->missing = link->window;
    send_stamped(link, link->stamp | last, 1);
    link->receive(link);
    next_stamp(link);
}

static void follow(struct party_turn *turn, struct link *link)
{
    bool is_idle = party_turn_is(turn, "idle");
    link->missing = 1;
    for (bool last = false; !last;) {
        link->receive(link);
        party_woke(turn, is_idle);
        last = link->is_last;
        uint64_t echo = link->stamp | last;
        /* The next request can arrive while the answer is still being sent. */
        next_stamp(link);
        link->missing = 1;
        send_stamped(link, echo, link->window);
    }
}

static void play(struct party_turn *turn, void *arg)
{
    struct link *link = arg;
    size_t size = words_number(turn->command, "size", WORD_BYTES);
    unsigned window = (unsigned)words_number(turn->command, "window", 0);
    if (size == 0 || size > LINK_MOST_BYTES || (size > WORD_BYTES && size % WORD_BYTES != 0) ||
        window > LINK_MOST_WINDOW)
        party_die("bad size or window: %s", turn->command);

    bool leads = link->index % 2 == 0;
    size_t request = window != 0 ? WORD_BYTES : size;
    resize_out(link, leads ? request : size);
    link->size_in = leads ? size : request;
    link->window = window != 0 ? window : 1;
    link->reads_every_line = words_number(turn->command, "read", 0) != 0;
    link->work = words_number(turn->command, "work", 0);
    if (leads)
        party_lead(turn, lead_round, link, window != 0 ? window : 2);
    else
        follow(turn, link);
}

void link_serve(struct link *link)
{
    link->stamp = 2; /* so that zeroed memory is no message */
    link->random = link->index;
    party_serve(link->index, play, link);
    free(link->out);
}
