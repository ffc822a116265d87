#include "job/job.h"

#include "sys/error.h"

#include <limits.h>
#include <stdlib.h>

/* One poll sends no more than this, so that the other sources get their turn. */
enum {
    MESSAGES_PER_LANE = 256
};

struct lull_deferred {
    struct lull_deferred *next;
    struct lull_outgoing message;
    size_t charge; /* against the cap */
    lull_sent_fn sent;
    void *arg;
    struct iovec storage[]; /* the caller's pieces, or a copy of the bytes */
};

static void append(struct lull_deferred_list *list, struct lull_deferred *deferred)
{
    deferred->next = NULL;
    *(list->first == NULL ? &list->first : &list->last->next) = deferred;
    list->last = deferred;
}

static struct lull_deferred *make_deferred(const struct lull_outgoing *message, size_t storage)
{
    struct lull_deferred *deferred = malloc(sizeof *deferred + storage);
    if (deferred != NULL) {
        *deferred = (struct lull_deferred){.message = *message};
    }
    return deferred;
}

/* Ends a message's time in the backlog. */
static void retire(lull_job *job, struct lull_deferred *deferred, int status)
{
    if (deferred->sent != NULL) {
        deferred->sent(job, status, deferred->arg);
    }
    atomic_fetch_sub(&job->backlog.copied_bytes, deferred->charge);
    /* After `sent`, so that what it sends in turn is counted before this is not. */
    atomic_fetch_sub(&job->backlog.count, 1);
    free(deferred);
}

static int retire_all(lull_job *job, struct lull_deferred *deferred, int status)
{
    int count = 0;
    while (deferred != NULL) {
        struct lull_deferred *next = deferred->next;
        retire(job, deferred, status);
        deferred = next;
        count += count < INT_MAX / 2;
    }
    return count;
}

/* Takes `deferred` over, even on failure. */
static int add(lull_job *job, struct lull_deferred *deferred, bool try_first)
{
    struct lull_backlog *backlog = &job->backlog;
    int rank = deferred->message.rank;
    /* Only the thread that frees the job sets this, when no other is left. */
    if (backlog->closed) {
        atomic_fetch_sub(&backlog->copied_bytes, deferred->charge);
        free(deferred);
        return lull_fail(-ESHUTDOWN, "the rank is leaving the job");
    }
    atomic_fetch_add(&backlog->count, 1);
    bool finished = try_first && !lull_backlog_has_lane_for(backlog, rank) &&
                    lull_outgoing_advance(&deferred->message, job->transport);
    pthread_mutex_lock(&backlog->mutex);
    struct lull_lane *lane = &backlog->lanes[rank];
    if (!finished && lane->messages.first == NULL) {
        backlog->occupied_ranks[backlog->occupied_count++] = rank;
        atomic_store_explicit(&lane->occupied, true, memory_order_relaxed);
    }
    append(finished ? &backlog->finished : &lane->messages, deferred);
    pthread_mutex_unlock(&backlog->mutex);
    lull_engine_notify(job->engine);
    return 0;
}

int lull_backlog_add_copy(lull_job *job, struct lull_outgoing *message)
{
    struct lull_backlog *backlog = &job->backlog;
    size_t charge = sizeof(struct lull_deferred) + message->left;
    size_t held = atomic_load(&backlog->copied_bytes);
    do {
        if (held + charge > backlog->cap) {
            return lull_set_error(-ENOBUFS,
                                  "rank %d's queue is full, and %zu more bytes would take the "
                                  "backlog past its cap of %zu; see LULL_BACKLOG_SIZE",
                                  message->rank, charge, backlog->cap);
        }
    } while (!atomic_compare_exchange_weak(&backlog->copied_bytes, &held, held + charge));
    struct lull_deferred *deferred = make_deferred(message, message->left);
    if (deferred == NULL) {
        atomic_fetch_sub(&backlog->copied_bytes, charge);
        /* Sends may have been held back by the charge. */
        lull_engine_notify(job->engine);
        return lull_fail_memory();
    }
    deferred->charge = charge;
    lull_cursor_take(&message->packet.cursor, deferred->storage, message->left);
    deferred->message.packet.cursor =
        (struct lull_cursor){.bytes = (const char *)deferred->storage, .length = message->left};
    return add(job, deferred, lull_outgoing_is_split(message));
}

int lull_backlog_add_borrowed(lull_job *job, const struct lull_outgoing *message, size_t count,
                              lull_sent_fn sent, void *arg)
{
    struct lull_deferred *deferred = make_deferred(message, count * sizeof(struct iovec));
    if (deferred == NULL) {
        return lull_fail_memory();
    }
    for (size_t index = 0; index < count; index++) {
        deferred->storage[index] = message->packet.cursor.next[index];
    }
    deferred->message.packet.cursor.next = deferred->storage;
    deferred->sent = sent;
    deferred->arg = arg;
    return add(job, deferred, true);
}

void lull_backlog_add_cancellation(lull_job *job, const struct lull_outgoing *message)
{
    /* Without memory for this, the receiver merely keeps the parts until it leaves. */
    struct lull_deferred *deferred = make_deferred(message, 0);
    if (deferred != NULL) {
        deferred->message.left = 0;
        deferred->message.packet.header.flags |= LULL_PACKET_CANCEL;
        add(job, deferred, true);
    }
}

/*
 * Under the mutex, which it gives up for each push. Only the holder of the source's lock takes from
 * a lane. Returns 1 if anything went.
 */
static int drain_lane(lull_job *job, struct lull_lane *lane)
{
    struct lull_backlog *backlog = &job->backlog;
    int moved = 0;
    for (int turn = 0; turn < MESSAGES_PER_LANE && lane->messages.first != NULL; turn++) {
        struct lull_deferred *deferred = lane->messages.first;
        size_t left = deferred->message.left;
        pthread_mutex_unlock(&backlog->mutex);
        bool finished = lull_outgoing_advance(&deferred->message, job->transport);
        pthread_mutex_lock(&backlog->mutex);
        moved |= finished || deferred->message.left != left;
        if (!finished) {
            break;
        }
        lane->messages.first = deferred->next;
        append(&backlog->finished, deferred);
    }
    return moved;
}

static int poll_backlog(lull_source *source, void *arg)
{
    lull_job *job = arg;
    struct lull_backlog *backlog = &job->backlog;
    int moved = 0;
    pthread_mutex_lock(&backlog->mutex);
    for (size_t index = 0; index < backlog->occupied_count;) {
        struct lull_lane *lane = &backlog->lanes[backlog->occupied_ranks[index]];
        moved |= drain_lane(job, lane);
        if (lane->messages.first == NULL) {
            /* Orders the pushes before those of a sender that sees the lane free. */
            atomic_store_explicit(&lane->occupied, false, memory_order_release);
            backlog->occupied_ranks[index] = backlog->occupied_ranks[--backlog->occupied_count];
        } else {
            index++;
        }
    }
    struct lull_deferred *finished = backlog->finished.first;
    backlog->finished.first = NULL;
    pthread_mutex_unlock(&backlog->mutex);
    if (finished == NULL) {
        return moved;
    }
    lull_source_unlock(source);
    return retire_all(job, finished, 0);
}

static bool backlog_is_pending(void *arg)
{
    const lull_job *job = arg;
    return atomic_load_explicit(&job->backlog.count, memory_order_relaxed) != 0;
}

static int arm_backlog(void *arg)
{
    lull_job *job = arg;
    struct lull_backlog *backlog = &job->backlog;
    pthread_mutex_lock(&backlog->mutex);
    for (size_t index = 0; index < backlog->occupied_count; index++) {
        job->transport->ask_for_room(job->transport, backlog->occupied_ranks[index]);
    }
    pthread_mutex_unlock(&backlog->mutex);
    return 0;
}

static void close_backlog(void *arg)
{
    lull_job *job = arg;
    struct lull_backlog *backlog = &job->backlog;
    backlog->closed = true;
    retire_all(job, backlog->finished.first, 0);
    for (size_t index = 0; index < backlog->occupied_count; index++) {
        retire_all(job, backlog->lanes[backlog->occupied_ranks[index]].messages.first, -ECANCELED);
    }
}

int lull_backlog_open(lull_job *job, size_t cap)
{
    struct lull_backlog *backlog = &job->backlog;
    backlog->cap = cap;
    backlog->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    backlog->lanes = calloc((size_t)job->size, sizeof *backlog->lanes);
    backlog->occupied_ranks = calloc((size_t)job->size, sizeof *backlog->occupied_ranks);
    if (backlog->lanes == NULL || backlog->occupied_ranks == NULL) {
        return lull_fail_memory();
    }
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job backlog",
                                         .arg = job,
                                         .poll = poll_backlog,
                                         .pending = backlog_is_pending,
                                         .arm = arm_backlog,
                                         .release = close_backlog,
                                         .flags = LULL_SOURCE_NOTIFIED};
    return lull_source_add(job->engine, &options, NULL);
}

void lull_backlog_free(struct lull_backlog *backlog)
{
    free(backlog->lanes);
    free(backlog->occupied_ranks);
}
