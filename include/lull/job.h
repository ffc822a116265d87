/*
 * Jobs: processes, called ranks, that send each other active messages. Link with lull-job.
 *
 * Handlers are callbacks of the job's engine. They run inside calls that make progress, the sends
 * and collectives among them, and on several threads at once if several make progress. Each message
 * is delivered exactly once, in any order unless it is LULL_ORDERED.
 *
 * Inside a callback a send never blocks, whatever its deadline. What does not fit in the receiver's
 * queue is copied to the rank's backlog, which later progress drains; past the backlog's cap the
 * send returns -ENOBUFS. While there is a backlog, the rank's sends from outside callbacks wait.
 */
#ifndef LULL_JOB_H
#define LULL_JOB_H

#include <lull/engine.h>

#include <sys/uio.h>

#define LULL_MAX_MESSAGE_SIZE ((size_t)1 << 31)
#define LULL_MAX_HANDLERS 4096U
#define LULL_MAX_PIECES 1024U /* of one gathering send */
#define LULL_MAX_HOST_RANKS 4096

/*
 * The handler starts only when those of the ordered messages that this rank sent earlier to the
 * same rank have returned.
 */
#define LULL_ORDERED 1U

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_job lull_job;

/* A view that is valid until the handler returns. */
typedef struct lull_message {
    const void *data; /* 8-byte aligned */
    size_t size;
    int rank; /* the sender */
} lull_message;

typedef void (*lull_handler_fn)(lull_job *job, const lull_message *message, void *arg);

typedef struct lull_job_options {
    size_t size;
    /* A message names its handler by its index here, at the receiver. Copied; gaps may be NULL. */
    const lull_handler_fn *handlers;
    size_t handler_count;
    /* Passed to every handler. */
    void *arg;
    /* Memory for remote access. No transport offers that, so it must be 0. */
    size_t segment_size;
    /*
     * Bytes in the rank's incoming queue, from 1 KiB to 1 GiB, rounded up to a power of two; the
     * same on every rank of a host. Default: LULL_QUEUE_SIZE.
     */
    size_t queue_size;
    /* The backlog's cap in bytes. Default: LULL_BACKLOG_SIZE. */
    size_t backlog_size;
} lull_job_options;

/*
 * Returns once every rank has joined. With no launcher the program is a job of one. No handler runs
 * before the first call that makes progress. A process may join again, and its n-th join meets the
 * other ranks' n-th. One thread at a time; callbacks get -EDEADLK.
 */
LULL_API int lull_job_join(const lull_job_options *options, uint64_t deadline, lull_job **out);

/* Any thread may call these three, and so may callbacks. The job owns the engine. */
LULL_API int lull_job_rank(const lull_job *job);
LULL_API int lull_job_size(const lull_job *job);
LULL_API lull_engine *lull_job_engine(lull_job *job);

/*
 * Has `rank`, which may be the caller, run `handler` on a copy of the data. While the receiver's
 * queue is full it waits and makes progress. On 0 the buffer is free, and the message arrives with
 * no further call by the sender, unless it went to the backlog. On any error, -ETIMEDOUT included,
 * nothing is delivered. A message that is larger than the queue fits only as the receiver drains
 * it, so it needs a deadline that allows for that, or lull_send_async().
 *
 * Returns -EINVAL for a bad rank, handler or flag, and -EMSGSIZE past LULL_MAX_MESSAGE_SIZE. Any
 * thread; callbacks may.
 */
LULL_API int lull_send(lull_job *job, int rank, unsigned handler, const void *data, size_t size,
                       unsigned flags, uint64_t deadline);

/* As lull_send(), for one message made of `count` pieces laid end to end. */
LULL_API int lull_sendv(lull_job *job, int rank, unsigned handler, const struct iovec *pieces,
                        size_t count, unsigned flags, uint64_t deadline);

/* `status` is 0 once the message is on its way, or -ECANCELED if the job was freed before that. */
typedef void (*lull_sent_fn)(lull_job *job, int status, void *arg);

/*
 * As lull_sendv(), but it neither waits nor runs callbacks, and makes no copy for the backlog: the
 * bytes, though not the array of pieces, stay borrowed until `sent` runs. If the call returns 0,
 * `sent` runs exactly once, as a callback, in some later progress.
 */
LULL_API int lull_send_async(lull_job *job, int rank, unsigned handler, const struct iovec *pieces,
                             size_t count, unsigned flags, lull_sent_fn sent, void *arg);

/* Sends to the sender of `message`. Only that message's handler may call it, any number of times.
 */
LULL_API int lull_reply(const lull_message *message, unsigned handler, const void *data,
                        size_t size, unsigned flags);

/*
 * The collectives. Every rank calls them in the same order, from one thread at a time (-EBUSY), and
 * they make progress while they wait. After an error such as -ETIMEDOUT the rank stays arrived, and
 * the same call resumes. Callbacks get -EDEADLK.
 */

/* Returns once every rank has called it. Messages may still be in flight. */
LULL_API int lull_job_barrier(lull_job *job, uint64_t deadline);

/*
 * Returns once every rank has called it and every message has been handled: those sent before the
 * calls, and those that their handlers and `sent` callbacks sent in turn.
 */
LULL_API int lull_job_quiesce(lull_job *job, uint64_t deadline);

/*
 * Quiesces, then frees the job and its engine, even on an error other than -EDEADLK and -EBUSY. No
 * other thread may be using either, the progress thread aside.
 */
LULL_API int lull_job_leave(lull_job *job, uint64_t deadline);

#ifdef __cplusplus
}
#endif
#endif
