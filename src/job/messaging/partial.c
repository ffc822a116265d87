/* The list of a rank's partial messages, and the limit on its size. */
#include "job/messaging/partial.h"

#include "job/messaging/backlog.h"
#include "sys/nanoseconds.h"

#include <pthread.h>
#include <stdlib.h>

/* A message that has not been tried for this long gives way to a new one, if the list is full. */
#define ABANDONED_NS (10 * LULL_SECOND)

struct lull_partial {
    struct lull_partial *next;
    const char *address;          /* of the first byte in the caller's buffer */
    struct lull_outgoing message; /* whose cursor is no longer valid */
    uint64_t last_try;
    char sent[]; /* has room for the whole message */
};

struct lull_partials {
    size_t cap;
    pthread_mutex_t mutex;
    struct lull_partial *first; /* the most recently tried */
    size_t bytes;
};

static size_t size_of(const struct lull_outgoing *message)
{
    return message->packet.fragment.message_size;
}

static size_t bytes_sent(const struct lull_outgoing *message)
{
    return size_of(message) - message->remaining;
}

static const char *address_of(struct lull_cursor start)
{
    lull_cursor_skip_empty(&start);
    return start.bytes;
}

static struct lull_partial *unlink_partial(struct lull_partials *partials,
                                           struct lull_partial **link)
{
    struct lull_partial *partial = *link;
    *link = partial->next;
    partials->bytes -= size_of(&partial->message);
    return partial;
}

static bool is_same_send(const struct lull_partial *partial, const struct lull_outgoing *message)
{
    const struct lull_outgoing *earlier = &partial->message;
    return earlier->rank == message->rank && size_of(earlier) == size_of(message) &&
           earlier->packet.header.handler == message->packet.header.handler &&
           earlier->packet.header.flags == message->packet.header.flags &&
           partial->address == address_of(message->packet.cursor);
}

struct lull_partial *lull_partial_resume(lull_job *job, struct lull_outgoing *message)
{
    struct lull_partials *partials = job->partials;
    pthread_mutex_lock(&partials->mutex);
    struct lull_partial **link = &partials->first;
    while (*link != NULL && !is_same_send(*link, message)) {
        link = &(*link)->next;
    }
    struct lull_partial *partial = *link != NULL ? unlink_partial(partials, link) : NULL;
    pthread_mutex_unlock(&partials->mutex);
    if (partial != NULL) {
        message->packet.fragment = partial->message.packet.fragment;
        message->remaining = partial->message.remaining;
        lull_cursor_skip(&message->packet.cursor, bytes_sent(message));
    }
    return partial;
}

bool lull_partial_matches(const struct lull_partial *partial, struct lull_cursor start)
{
    size_t length = 0;
    for (size_t offset = 0; offset < bytes_sent(&partial->message); offset += length) {
        length = bytes_sent(&partial->message) - offset;
        const char *bytes = lull_cursor_advance(&start, &length);
        if (memcmp(bytes, partial->sent + offset, length) != 0) {
            return false;
        }
    }
    return true;
}

/*
 * Returns whether a new message of `size` bytes may be kept. Messages that are still being tried
 * stay, or two large ones could displace each other for ever. The caller holds the mutex.
 */
static bool make_room(lull_job *job, size_t size)
{
    struct lull_partials *partials = job->partials;
    uint64_t now = lull_now();
    for (struct lull_partial **link = &partials->first;
         *link != NULL && partials->bytes + size > partials->cap;) {
        if ((*link)->last_try + ABANDONED_NS > now) {
            link = &(*link)->next;
            continue;
        }
        struct lull_partial *abandoned = unlink_partial(partials, link);
        lull_backlog_add_cancellation(job, &abandoned->message);
        free(abandoned);
    }
    return partials->first == NULL || partials->bytes + size <= partials->cap;
}

static struct lull_partial *create_partial(lull_job *job, const struct lull_outgoing *message)
{
    pthread_mutex_lock(&job->partials->mutex);
    bool has_room = make_room(job, size_of(message));
    pthread_mutex_unlock(&job->partials->mutex);
    return has_room ? malloc(sizeof(struct lull_partial) + size_of(message)) : NULL;
}

void lull_partial_keep(lull_job *job, struct lull_partial *partial,
                       const struct lull_outgoing *message, struct lull_cursor start)
{
    size_t copied = partial != NULL ? bytes_sent(&partial->message) : 0;
    partial = partial != NULL ? partial : create_partial(job, message);
    if (partial == NULL) {
        lull_backlog_add_cancellation(job, message);
        return;
    }
    partial->address = address_of(start);
    partial->message = *message;
    partial->last_try = lull_now();
    lull_cursor_skip(&start, copied);
    lull_cursor_copy(&start, partial->sent + copied, bytes_sent(message) - copied);

    struct lull_partials *partials = job->partials;
    pthread_mutex_lock(&partials->mutex);
    partial->next = partials->first;
    partials->first = partial;
    partials->bytes += size_of(message);
    pthread_mutex_unlock(&partials->mutex);
}

int lull_partials_open(lull_job *job, size_t cap)
{
    job->partials = malloc(sizeof *job->partials);
    if (job->partials == NULL) {
        return lull_fail_memory();
    }
    *job->partials = (struct lull_partials){.cap = cap, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return 0;
}

void lull_partials_free(struct lull_partials *partials)
{
    while (partials != NULL && partials->first != NULL) {
        free(unlink_partial(partials, &partials->first));
    }
    free(partials);
}
