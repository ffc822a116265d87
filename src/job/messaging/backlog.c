/* The backlog's queues, and the source that drains them and runs completion callbacks. */
#include "job/messaging/backlog.h"

#include "job/failure/failure.h"
#include "sys/memory.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* One poll sends at most this many messages to each rank, so other sources are not starved. */
    MAX_MESSAGES_PER_POLL = 256
};

struct completion_list {
    struct lull_completion *first;
    struct lull_completion *last;
};

struct queued_message {
    struct lull_completion completion;
    struct lull_outgoing message;
    struct iovec storage[]; /* a copy of the caller's array of pieces, or of the data itself */
};

struct queue {
    atomic_bool is_active; /* it has messages; senders read this without the mutex */
    struct completion_list messages;
};

struct lull_backlog {
    /* Senders that are waiting for room read these. */
    LULL_OWN_LINE atomic_size_t copied_bytes;
    size_t cap;

    /* The mutex guards every write to the remaining fields. */
    LULL_OWN_LINE pthread_mutex_t mutex;
    LULL_OWN_LINE int *active_ranks; /* the ranks whose queues have messages */
    size_t active_count;
    struct completion_list finished; /* their callbacks have not run yet */
    int deferred_error;              /* while it is set, it adds 1 to the job's `backlog_count` */
    char deferred_message[LULL_ERROR_BYTES];
    /* By rank. The array of `active_ranks` follows these in the same allocation. */
    LULL_OWN_LINE struct queue queues[];
};

static void append(struct completion_list *list, struct lull_completion *completion)
{
    completion->next = NULL;
    *(list->first == NULL ? &list->first : &list->last->next) = completion;
    list->last = completion;
}

static struct queued_message *allocate_message(const struct lull_outgoing *message, size_t storage)
{
    struct queued_message *queued = malloc(sizeof *queued + storage);
    if (queued != NULL) {
        *queued = (struct queued_message){.message = *message};
    }
    return queued;
}

/*
 * Runs the callbacks of a list and frees it. Returns its length, capped so that sums cannot wrap.
 */
static int complete_all(lull_job *job, struct lull_completion *completion)
{
    int count = 0;
    while (completion != NULL) {
        struct lull_completion *next = completion->next;
        if (completion->done != NULL) {
            completion->done(job, completion->status, completion->arg);
        }
        /* These follow the callback, so no count reaches 0 before the work that it has started. */
        if (completion->counter != NULL) {
            atomic_fetch_sub(completion->counter, completion->charge);
        }
        atomic_fetch_sub(&job->backlog_count, 1);
        free(completion);
        completion = next;
        count += count < INT_MAX / 2;
    }
    return count;
}

bool lull_backlog_has_messages_for(const struct lull_backlog *backlog, int rank)
{
    /* Pairs with the store in drain_queues(), so the caller's push follows those of the backlog. */
    return atomic_load_explicit(&backlog->queues[rank].is_active, memory_order_acquire);
}

bool lull_backlog_has_copies(const struct lull_backlog *backlog)
{
    return atomic_load(&backlog->copied_bytes) != 0;
}

/* With `try_push`, it first tries to push the message, unless that would overtake another. */
static void enqueue(lull_job *job, struct queued_message *queued, bool try_push)
{
    struct lull_backlog *backlog = job->backlog;
    int rank = queued->message.rank;
    atomic_fetch_add(&job->backlog_count, 1);
    bool sent = try_push && !lull_backlog_has_messages_for(backlog, rank) &&
                lull_outgoing_push(&queued->message, lull_job_transport(job, rank));
    pthread_mutex_lock(&backlog->mutex);
    struct queue *queue = &backlog->queues[rank];
    if (!sent && queue->messages.first == NULL) {
        backlog->active_ranks[backlog->active_count++] = rank;
        LULL_SET(&queue->is_active, true);
    }
    append(sent ? &backlog->finished : &queue->messages, &queued->completion);
    pthread_mutex_unlock(&backlog->mutex);
    lull_engine_notify(job->engine);
}

void lull_backlog_add_completion(lull_job *job, struct lull_completion *completion)
{
    struct lull_backlog *backlog = job->backlog;
    atomic_fetch_add(&job->backlog_count, 1);
    pthread_mutex_lock(&backlog->mutex);
    append(&backlog->finished, completion);
    pthread_mutex_unlock(&backlog->mutex);
    lull_engine_notify(job->engine);
}

void lull_backlog_defer_error(lull_job *job, int error)
{
    struct lull_backlog *backlog = job->backlog;
    pthread_mutex_lock(&backlog->mutex);
    if (backlog->deferred_error == 0 && !lull_job_has_failed(job)) {
        backlog->deferred_error = error;
        (void)snprintf(backlog->deferred_message, LULL_ERROR_BYTES, "%s", lull_last_error());
        atomic_fetch_add(&job->backlog_count, 1);
    }
    pthread_mutex_unlock(&backlog->mutex);
    lull_engine_notify(job->engine);
}

int lull_backlog_add_copy(lull_job *job, struct lull_outgoing *message)
{
    struct lull_backlog *backlog = job->backlog;
    int result = lull_job_check_open(job);
    if (result < 0) {
        return result;
    }
    size_t charge = sizeof(struct queued_message) + message->remaining;
    size_t held = atomic_load(&backlog->copied_bytes);
    do {
        /* An empty backlog takes a message of any size, which could otherwise never be sent. */
        if (held != 0 && held + charge > backlog->cap) {
            return lull_set_error(-ENOBUFS,
                                  "rank %d's queue is full, and %zu more bytes would take the "
                                  "backlog past its cap of %zu; see LULL_BACKLOG_SIZE",
                                  message->rank, charge, backlog->cap);
        }
    } while (!atomic_compare_exchange_weak(&backlog->copied_bytes, &held, held + charge));
    struct queued_message *queued = allocate_message(message, message->remaining);
    if (queued == NULL) {
        atomic_fetch_sub(&backlog->copied_bytes, charge);
        /* Another sender may have seen the charge, and gone to sleep until it is released. */
        lull_engine_notify(job->engine);
        return lull_fail_memory();
    }
    queued->completion =
        (struct lull_completion){.counter = &backlog->copied_bytes, .charge = charge};
    lull_cursor_copy(&message->packet.cursor, queued->storage, message->remaining);
    queued->message.packet.cursor =
        (struct lull_cursor){.bytes = (const char *)queued->storage, .length = message->remaining};
    /* If the message is a single packet, the caller has already tried to push it. */
    enqueue(job, queued, lull_outgoing_is_fragmented(message));
    return 0;
}

int lull_backlog_add_borrowed(lull_job *job, const struct lull_outgoing *message, size_t count,
                              lull_done_fn done, void *arg)
{
    struct queued_message *queued = allocate_message(message, count * sizeof(struct iovec));
    if (queued == NULL) {
        return lull_fail_memory();
    }
    for (size_t index = 0; index < count; index++) {
        queued->storage[index] = message->packet.cursor.next[index];
    }
    queued->message.packet.cursor.next = queued->storage;
    queued->completion = (struct lull_completion){.done = done, .arg = arg};
    enqueue(job, queued, true);
    return 0;
}

void lull_backlog_add_cancellation(lull_job *job, const struct lull_outgoing *message)
{
    /* If this allocation fails, the receiver merely keeps the fragments until it leaves the job. */
    struct queued_message *queued = allocate_message(message, 0);
    if (queued != NULL) {
        queued->message.remaining = 0;
        queued->message.packet.zero_copy_sends = NULL;
        queued->message.packet.header.flags |= LULL_PACKET_CANCEL;
        enqueue(job, queued, true);
    }
}

/*
 * Pushes messages from one queue, and returns whether it pushed anything. It releases the mutex
 * around each push, which is safe because only the holder of the source's lock removes messages.
 */
static bool drain_queue(lull_job *job, struct queue *queue)
{
    struct lull_backlog *backlog = job->backlog;
    bool progressed = false;
    for (int count = 0; count < MAX_MESSAGES_PER_POLL && queue->messages.first != NULL; count++) {
        struct lull_completion *completion = queue->messages.first;
        struct lull_outgoing *message = &((struct queued_message *)completion)->message;
        size_t remaining = message->remaining;
        pthread_mutex_unlock(&backlog->mutex);
        bool sent = lull_outgoing_push(message, lull_job_transport(job, message->rank));
        pthread_mutex_lock(&backlog->mutex);
        progressed |= sent || message->remaining != remaining;
        if (!sent) {
            break;
        }
        queue->messages.first = completion->next;
        append(&backlog->finished, completion);
    }
    return progressed;
}

/* Drains every queue with the mutex held. A negative `status` cancels the messages instead. */
static bool drain_queues(lull_job *job, int status)
{
    struct lull_backlog *backlog = job->backlog;
    bool progressed = false;
    for (size_t index = 0; index < backlog->active_count;) {
        struct queue *queue = &backlog->queues[backlog->active_ranks[index]];
        while (status < 0 && queue->messages.first != NULL) {
            struct lull_completion *completion = queue->messages.first;
            queue->messages.first = completion->next;
            completion->status = status;
            append(&backlog->finished, completion);
        }
        progressed |= drain_queue(job, queue);
        if (queue->messages.first == NULL) {
            /* Orders the queue's pushes before those of a sender that then finds it empty. */
            atomic_store_explicit(&queue->is_active, false, memory_order_release);
            backlog->active_ranks[index] = backlog->active_ranks[--backlog->active_count];
        } else {
            index++;
        }
    }
    return progressed;
}

static int poll_backlog(lull_source *source, void *arg)
{
    lull_job *job = arg;
    struct lull_backlog *backlog = job->backlog;
    int failure = lull_job_status(job, NULL);
    if (failure < 0) {
        lull_job_shutdown_network(job, failure);
    }
    pthread_mutex_lock(&backlog->mutex);
    int result = drain_queues(job, failure);
    if (backlog->deferred_error != 0 && backlog->finished.first == NULL) {
        result = lull_set_error(backlog->deferred_error, "%s", backlog->deferred_message);
        backlog->deferred_error = 0;
        atomic_fetch_sub(&job->backlog_count, 1);
    }
    struct lull_completion *finished = backlog->finished.first;
    backlog->finished.first = NULL;
    pthread_mutex_unlock(&backlog->mutex);
    if (finished != NULL) {
        lull_source_unlock(source);
        result = complete_all(job, finished);
    }
    /* A callback may have replaced the thread's error message, so this sets it again. */
    return failure < 0 ? lull_job_status(job, NULL) : result;
}

static bool backlog_is_pending(void *arg)
{
    const lull_job *job = arg;
    return LULL_GET(&job->backlog_count) != 0;
}

static int arm_backlog(void *arg)
{
    lull_job *job = arg;
    struct lull_backlog *backlog = job->backlog;
    pthread_mutex_lock(&backlog->mutex);
    for (size_t index = 0; index < backlog->active_count; index++) {
        int rank = backlog->active_ranks[index];
        lull_transport_request_room(lull_job_transport(job, rank), rank);
    }
    pthread_mutex_unlock(&backlog->mutex);
    return 0;
}

/* Runs while the engine is being destroyed, when no other thread uses the job. */
static void release_backlog(void *arg)
{
    lull_job *job = arg;
    job->is_closed = true;
    drain_queues(job, lull_job_cancel_status(job));
    complete_all(job, job->backlog->finished.first);
}

int lull_backlog_open(lull_job *job, size_t cap)
{
    size_t ranks = (size_t)job->size;
    struct lull_backlog *backlog = job->backlog =
        lull_allocate_lines(sizeof *backlog + ranks * (sizeof(struct queue) + sizeof(int)));
    if (backlog == NULL) {
        return lull_fail_memory();
    }
    backlog->cap = cap;
    backlog->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    backlog->active_ranks = (int *)&backlog->queues[ranks];
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job backlog",
                                         .arg = job,
                                         .poll = poll_backlog,
                                         .pending = backlog_is_pending,
                                         .arm = arm_backlog,
                                         .release = release_backlog,
                                         .flags = LULL_SOURCE_NOTIFIED};
    return lull_source_add(job->engine, &options, NULL);
}
