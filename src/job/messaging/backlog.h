/*
 * The backlog holds the messages whose senders could not wait for room. It has one queue for each
 * receiver, which a source of the job's engine drains. A message leaves its queue only after the
 * transport has taken all of it, so a sender that finds the queue empty cannot overtake a message.
 *
 * The same source runs the completion callbacks of messages and accesses, and returns the job's
 * failure from every pass. Any thread may call the functions that add to the backlog.
 */
#ifndef LULL_JOB_MESSAGING_BACKLOG_H
#define LULL_JOB_MESSAGING_BACKLOG_H

#include "job/messaging/outgoing.h"

/*
 * The head of a message or an access in the backlog. It must start a block from malloc(), which the
 * backlog frees after running the callback.
 */
struct lull_completion {
    struct lull_completion *next;
    /* If there is a counter, `charge` is subtracted from it once the callback has returned. */
    atomic_size_t *counter;
    size_t charge;
    int status;
    lull_done_fn done; /* may be NULL */
    void *arg;
};

/*
 * Allocates the job's `backlog`, whose copied messages may take up to `cap` bytes. Destroying the
 * engine cancels the remaining messages, after which the caller releases it with free().
 */
int lull_backlog_open(lull_job *job, size_t cap);

bool lull_backlog_has_messages_for(const struct lull_backlog *backlog, int rank);

/* Whether it holds any copied message. New sends from outside callbacks wait while it does. */
bool lull_backlog_has_copies(const struct lull_backlog *backlog);

/* Adds a copy of a message that has not started, or returns -ENOBUFS because of the cap. */
int lull_backlog_add_copy(lull_job *job, struct lull_outgoing *message);

/* Sends a message from the caller's `count` pieces, now or later, and afterwards runs `done`. */
int lull_backlog_add_borrowed(lull_job *job, const struct lull_outgoing *message, size_t count,
                              lull_done_fn done, void *arg);

/* Sends, now or later, a packet that makes the receiver drop its fragments of this message. */
void lull_backlog_add_cancellation(lull_job *job, const struct lull_outgoing *message);

/* Makes a later pass run the callback of an operation that has finished. */
void lull_backlog_add_completion(lull_job *job, struct lull_completion *completion);

/*
 * Makes a later pass return `error`, with the calling thread's error message. It does nothing if
 * another error is already deferred, or the job has failed.
 */
void lull_backlog_defer_error(lull_job *job, int error);

#endif
