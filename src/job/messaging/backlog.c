#include "job/job.h"

#include "sys/error.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* One poll sends no more than this, so that the other sources get their turn. */
enum {
    MESSAGES_PER_LANE = 256
};

struct waiting {
    struct lull_deferred deferred;
    struct lull_outgoing message;
    struct iovec storage[]; /* the caller's pieces, or a copy of the bytes */
};

static void append(struct lull_deferred_list *list, struct lull_deferred *deferred)
{
    deferred->next = NULL;
    *(list->first == NULL ? &list->first : &list->last->next) = deferred;
    list->last = deferred;
}

static struct waiting *make_waiting(const struct lull_outgoing *message, size_t storage)
{
    struct waiting *waiting = malloc(sizeof *waiting + storage);
    if (waiting != NULL) {
        *waiting = (struct waiting){.message = *message};
    }
    return waiting;
}

/* Ends a message's time in the backlog. */
static void retire(lull_job *job, struct lull_deferred *deferred)
{
    if (deferred->done != NULL) {
        deferred->done(job, deferred->status, deferred->arg);
    }
    atomic_fetch_sub(&job->backlog.copied_bytes, deferred->charge);
    /* After the callback, so that what it sends in turn is counted before this is not. */
    atomic_fetch_sub(&job->backlog.count, 1);
    free(deferred);
}

static int retire_all(lull_job *job, struct lull_deferred *deferred)
{
    int count = 0;
    while (deferred != NULL) {
        struct lull_deferred *next = deferred->next;
        retire(job, deferred);
        deferred = next;
        count += count < INT_MAX / 2;
    }
    return count;
}

static void add(lull_job *job, struct waiting *waiting, bool try_first)
{
    struct lull_backlog *backlog = &job->backlog;
    int rank = waiting->message.rank;
    atomic_fetch_add(&backlog->count, 1);
    bool finished = try_first && !lull_backlog_has_lane_for(backlog, rank) &&
                    lull_outgoing_advance(&waiting->message, lull_job_transport(job, rank));
    pthread_mutex_lock(&backlog->mutex);
    struct lull_lane *lane = &backlog->lanes[rank];
    if (!finished && lane->messages.first == NULL) {
        backlog->occupied_ranks[backlog->occupied_count++] = rank;
        atomic_store_explicit(&lane->occupied, true, memory_order_relaxed);
    }
    append(finished ? &backlog->finished : &lane->messages, &waiting->deferred);
    pthread_mutex_unlock(&backlog->mutex);
    lull_engine_notify(job->engine);
}

void lull_backlog_add_finished(lull_job *job, struct lull_deferred *deferred)
{
    struct lull_backlog *backlog = &job->backlog;
    atomic_fetch_add(&backlog->count, 1);
    pthread_mutex_lock(&backlog->mutex);
    append(&backlog->finished, deferred);
    pthread_mutex_unlock(&backlog->mutex);
    lull_engine_notify(job->engine);
}

void lull_backlog_add_error(lull_job *job, int error)
{
    struct lull_backlog *backlog = &job->backlog;
    pthread_mutex_lock(&backlog->mutex);
    if (backlog->error == 0 && !lull_job_has_failed(job)) {
        backlog->error = error;
        (void)snprintf(backlog->sentence, sizeof backlog->sentence, "%s", lull_last_error());
        atomic_fetch_add(&backlog->count, 1);
    }
    pthread_mutex_unlock(&backlog->mutex);
    lull_engine_notify(job->engine);
}

int lull_backlog_add_copy(lull_job *job, struct lull_outgoing *message)
{
    struct lull_backlog *backlog = &job->backlog;
    int result = lull_job_admit(job);
    if (result < 0) {
        return result;
    }
    size_t charge = sizeof(struct waiting) + message->left;
    size_t held = atomic_load(&backlog->copied_bytes);
    do {
        if (held + charge > backlog->cap) {
            return lull_set_error(-ENOBUFS,
                                  "rank %d's queue is full, and %zu more bytes would take the "
                                  "backlog past its cap of %zu; see LULL_BACKLOG_SIZE",
                                  message->rank, charge, backlog->cap);
        }
    } while (!atomic_compare_exchange_weak(&backlog->copied_bytes, &held, held + charge));
    struct waiting *waiting = make_waiting(message, message->left);
    if (waiting == NULL) {
        atomic_fetch_sub(&backlog->copied_bytes, charge);
        /* Sends may have been held back by the charge. */
        lull_engine_notify(job->engine);
        return lull_fail_memory();
    }
    waiting->deferred.charge = charge;
    lull_cursor_copy(&message->packet.cursor, waiting->storage, message->left);
    waiting->message.packet.cursor =
        (struct lull_cursor){.bytes = (const char *)waiting->storage, .length = message->left};
    add(job, waiting, lull_outgoing_is_split(message));
    return 0;
}

int lull_backlog_add_borrowed(lull_job *job, const struct lull_outgoing *message, size_t count,
                              lull_done_fn done, void *arg)
{
    struct waiting *waiting = make_waiting(message, count * sizeof(struct iovec));
    if (waiting == NULL) {
        return lull_fail_memory();
    }
    for (size_t index = 0; index < count; index++) {
        waiting->storage[index] = message->packet.cursor.next[index];
    }
    waiting->message.packet.cursor.next = waiting->storage;
    waiting->deferred.done = done;
    waiting->deferred.arg = arg;
    add(job, waiting, true);
    return 0;
}

void lull_backlog_add_cancellation(lull_job *job, const struct lull_outgoing *message)
{
    /* Without memory for this, the receiver merely keeps the parts until it leaves. */
    struct waiting *waiting = make_waiting(message, 0);
    if (waiting != NULL) {
        waiting->message.left = 0;
        waiting->message.packet.zero_copy_sends = NULL;
        waiting->message.packet.header.flags |= LULL_PACKET_CANCEL;
        add(job, waiting, true);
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
        struct lull_outgoing *message = &((struct waiting *)deferred)->message;
        size_t left = message->left;
        pthread_mutex_unlock(&backlog->mutex);
        bool finished = lull_outgoing_advance(message, lull_job_transport(job, message->rank));
        pthread_mutex_lock(&backlog->mutex);
        moved |= finished || message->left != left;
        if (!finished) {
            break;
        }
        lane->messages.first = deferred->next;
        append(&backlog->finished, deferred);
    }
    return moved;
}

static void cancel_lane(struct lull_backlog *backlog, struct lull_lane *lane, int status)
{
    while (lane->messages.first != NULL) {
        struct lull_deferred *deferred = lane->messages.first;
        lane->messages.first = deferred->next;
        deferred->status = status;
        append(&backlog->finished, deferred);
    }
}

static int poll_backlog(lull_source *source, void *arg)
{
    lull_job *job = arg;
    struct lull_backlog *backlog = &job->backlog;
    int moved = 0;
    int failure = lull_job_status(job, NULL);
    if (failure < 0 && job->network != NULL) {
        job->network->shutdown(job->network, failure);
    }
    pthread_mutex_lock(&backlog->mutex);
    for (size_t index = 0; index < backlog->occupied_count;) {
        struct lull_lane *lane = &backlog->lanes[backlog->occupied_ranks[index]];
        if (failure < 0) {
            cancel_lane(backlog, lane, failure);
        }
        moved |= drain_lane(job, lane);
        if (lane->messages.first == NULL) {
            /* Orders the pushes before those of a sender that sees the lane free. */
            atomic_store_explicit(&lane->occupied, false, memory_order_release);
            backlog->occupied_ranks[index] = backlog->occupied_ranks[--backlog->occupied_count];
        } else {
            index++;
        }
    }
    if (backlog->error != 0 && backlog->finished.first == NULL) {
        moved = lull_set_error(backlog->error, "%s", backlog->sentence);
        backlog->error = 0;
        atomic_fetch_sub(&backlog->count, 1);
    }
    struct lull_deferred *finished = backlog->finished.first;
    backlog->finished.first = NULL;
    pthread_mutex_unlock(&backlog->mutex);
    if (finished != NULL) {
        lull_source_unlock(source);
        moved = retire_all(job, finished);
    }
    /* Asked again, since a callback may have replaced the sentence. */
    return failure < 0 ? lull_job_status(job, NULL) : moved;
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
        int rank = backlog->occupied_ranks[index];
        struct lull_transport *transport = lull_job_transport(job, rank);
        transport->request_room(transport, rank);
    }
    pthread_mutex_unlock(&backlog->mutex);
    return 0;
}

static void close_backlog(void *arg)
{
    lull_job *job = arg;
    struct lull_backlog *backlog = &job->backlog;
    backlog->closed = true;
    int failure = lull_job_status(job, NULL);
    for (size_t index = 0; index < backlog->occupied_count; index++) {
        cancel_lane(backlog, &backlog->lanes[backlog->occupied_ranks[index]],
                    failure < 0 ? failure : -ECANCELED);
    }
    retire_all(job, backlog->finished.first);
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
