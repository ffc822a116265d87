/*
 * Jobs: processes, called ranks, that send each other active messages and reach into each other's
 * segments. Ranks on one host use shared memory, and the others libfabric. Link with lull-job.
 *
 * Handlers are callbacks of the job's engine. They run inside calls that make progress, the sends
 * and collectives among them, and on several threads at once if several make progress. Each message
 * is delivered exactly once, in any order unless it is LULL_ORDERED.
 *
 * Inside a callback a send never blocks, whatever its deadline. What does not fit in the receiver's
 * queue is copied to the rank's backlog, which later progress drains; past the backlog's cap the
 * send returns -ENOBUFS. While there is a backlog, the rank's sends from outside callbacks wait.
 *
 * Once the job has failed (see lull_job_status()), every call that waits or makes progress returns
 * that error, and each message is delivered at most once.
 */
#ifndef LULL_JOB_H
#define LULL_JOB_H

#include <lull/engine.h>

#include <sys/uio.h>

#define LULL_MAX_MESSAGE_SIZE ((size_t)1 << 31)
#define LULL_MAX_HANDLERS 4096U
#define LULL_MAX_PIECES 1024U /* of one gathering send */
#define LULL_MAX_HOST_RANKS 4096
#define LULL_MAX_RAILS 8
#define LULL_MAX_SEGMENT_SIZE ((uint64_t)1 << 40)

/*
 * The handler starts only when those of the ordered messages that this rank sent earlier to the
 * same rank have returned.
 */
#define LULL_ORDERED 1U

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_job lull_job;

/* A view that is valid until the handler returns. Fields may be appended. */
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
    /* Bytes in the rank's segment, which every rank can reach. Ranks may differ. Default: none. */
    size_t segment_size;
    /*
     * Bytes in the rank's incoming queue, from 1 KiB to 1 GiB, rounded up to a power of two; the
     * same on every rank of a host. Default: LULL_QUEUE_SIZE.
     */
    size_t queue_size;
    /* The backlog's cap in bytes. Default: LULL_BACKLOG_SIZE. */
    size_t backlog_size;
    /*
     * The job fails when another host's kernel has not answered for this long, in ns, from 2 s to
     * 24 hours. Default: LULL_SILENCE_TIMEOUT, or never.
     */
    uint64_t silence_ns;
} lull_job_options;

/*
 * Returns once every rank has joined. With no launcher the program is a job of one. No handler runs
 * before the first call that makes progress. A process may join again, and its n-th join meets the
 * other ranks' n-th. One thread at a time; callbacks get -EDEADLK.
 */
LULL_API int lull_job_join(const lull_job_options *options, uint64_t deadline, lull_job **out);

/* Any thread may call these five, and so may callbacks. The job owns the engine. */
LULL_API int lull_job_rank(const lull_job *job);
LULL_API int lull_job_size(const lull_job *job);
LULL_API lull_engine *lull_job_engine(lull_job *job);

/* Hosts are numbered from 0, by their lowest ranks. The ranks of a host need not be consecutive. */
LULL_API int lull_job_host_count(const lull_job *job);
LULL_API int lull_job_host_of(const lull_job *job, int rank); /* or -EINVAL */

/* ---- Messages ---- */

/*
 * Has `rank`, which may be the caller, run `handler` on a copy of the data. While the receiver's
 * queue is full it waits and makes progress. On 0 the buffer is free, and the message arrives with
 * no further call by the sender, unless it went to the backlog or to another host: those move while
 * the sender makes progress, as in lull_job_flush(). On any error but the job's failure, -ETIMEDOUT
 * included, nothing is delivered. A message that is larger than the queue fits only as the receiver
 * drains it, so it needs a deadline that allows for that, or lull_send_async().
 *
 * A large message to another host is not copied if the deadline is LULL_FOREVER, and the call then
 * waits until the receiver has taken it.
 *
 * Returns -EINVAL for a bad rank, handler or flag, and -EMSGSIZE past LULL_MAX_MESSAGE_SIZE. Any
 * thread; callbacks may.
 */
LULL_API int lull_send(lull_job *job, int rank, unsigned handler, const void *data, size_t size,
                       unsigned flags, uint64_t deadline);

/* As lull_send(), for one message made of `count` pieces laid end to end. */
LULL_API int lull_sendv(lull_job *job, int rank, unsigned handler, const struct iovec *pieces,
                        size_t count, unsigned flags, uint64_t deadline);

/* `status` is 0, the job's error if it has failed first, or -ECANCELED if it has been freed. */
typedef void (*lull_done_fn)(lull_job *job, int status, void *arg);

/*
 * As lull_sendv(), but it neither waits nor runs callbacks, and makes no copy for the backlog: the
 * bytes, though not the array of pieces, stay borrowed until `done` runs. If the call returns 0,
 * `done` runs exactly once, as a callback, in some progress after the message is on its way. Any
 * thread; callbacks may.
 */
LULL_API int lull_send_async(lull_job *job, int rank, unsigned handler, const struct iovec *pieces,
                             size_t count, unsigned flags, lull_done_fn done, void *arg);

/*
 * Sends to the sender of `message`, which is the pointer that the handler got and not a copy. Only
 * that handler may, any number of times.
 */
LULL_API int lull_reply(const lull_message *message, unsigned handler, const void *data,
                        size_t size, unsigned flags);

/* ---- Segments ---- */

/*
 * The rank's own segment: zeroed, aligned to a page, and NULL if its size is 0. Any thread may call
 * these two, and so may callbacks.
 */
LULL_API void *lull_job_segment(const lull_job *job);

/* The size of any rank's segment; 0 if there is no such rank. */
LULL_API size_t lull_job_segment_size(const lull_job *job, int rank);

/*
 * An access names bytes of a rank's segment, the caller's included, by their offset. A bad rank
 * gets -EINVAL and a range that leaves the segment -ERANGE, and nothing is then written. A rank on
 * another host serves accesses while it makes progress.
 *
 * An access that has completed has taken effect at its target, before whatever the caller does
 * next. Accesses that are in flight together are not ordered, with each other or with messages.
 *
 * The blocking ones make progress, on one host only now and then. Any thread may call them;
 * callbacks get -EDEADLK. After an error such as -ETIMEDOUT the caller's memory is free, but the
 * access may yet take effect, in whole or in part. Later blocking accesses to that rank begin only
 * once it has.
 */
LULL_API int lull_put(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                      uint64_t deadline);
LULL_API int lull_get(lull_job *job, int rank, size_t offset, void *data, size_t size,
                      uint64_t deadline);

/*
 * These act on the 64 bits at `offset`, a multiple of 8 (-EINVAL), and store what was there before
 * in `old`, which may be NULL. They are atomic against each other from any host, and against the
 * target's own C11 atomics.
 */
LULL_API int lull_fetch_add(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                            uint64_t deadline);
LULL_API int lull_compare_swap(lull_job *job, int rank, size_t offset, uint64_t expected,
                               uint64_t desired, uint64_t *old, uint64_t deadline);

/*
 * The same accesses, but they neither wait nor run callbacks. `data` or `old` stays borrowed until
 * the access completes. If the call returns 0, `done` then runs exactly once, as a callback, in
 * some later progress. It may be NULL, for a caller that uses lull_job_flush(). Any thread;
 * callbacks may.
 */
LULL_API int lull_put_async(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                            lull_done_fn done, void *arg);
LULL_API int lull_get_async(lull_job *job, int rank, size_t offset, void *data, size_t size,
                            lull_done_fn done, void *arg);
LULL_API int lull_fetch_add_async(lull_job *job, int rank, size_t offset, uint64_t addend,
                                  uint64_t *old, lull_done_fn done, void *arg);
LULL_API int lull_compare_swap_async(lull_job *job, int rank, size_t offset, uint64_t expected,
                                     uint64_t desired, uint64_t *old, lull_done_fn done, void *arg);

/*
 * Waits until this rank's accesses have completed, its messages need no further call by it in order
 * to arrive, and the `done` callbacks of both have returned. If it returns the job's failure, the
 * accesses' memory is free too, for which it waits past the deadline if it must; after any other
 * error that memory is still borrowed. Any thread; callbacks get -EDEADLK.
 */
LULL_API int lull_job_flush(lull_job *job, uint64_t deadline);

/* ---- Collectives ---- */

/*
 * Every rank calls them in the same order, from one thread at a time (-EBUSY), and they make
 * progress while they wait. After an error such as -ETIMEDOUT the rank stays arrived, and the same
 * call, with the same arguments, resumes; any other gets -EALREADY. Callbacks get -EDEADLK.
 */

/*
 * Arrives, unless the rank already has, and returns once every rank has. What a rank wrote to its
 * segment before it arrived, and its completed accesses, are then visible to all. Messages and
 * other accesses may still be in flight.
 */
LULL_API int lull_job_barrier(lull_job *job, uint64_t deadline);

/*
 * Arrives without waiting; any progress by the rank then moves the barrier on. The rank completes
 * it with lull_job_barrier_test() or lull_job_barrier(); until then, arriving again returns
 * -EALREADY.
 */
LULL_API int lull_job_barrier_arrive(lull_job *job);

/*
 * Makes at most one pass. Returns 1 and completes the barrier if all have arrived, 0 if some have
 * not, and -EINVAL if this rank has not.
 */
LULL_API int lull_job_barrier_test(lull_job *job);

/* Copies the `size` bytes at the root's `data` to every other rank's. */
LULL_API int lull_job_broadcast(lull_job *job, int root, void *data, size_t size,
                                uint64_t deadline);

typedef enum lull_type {
    LULL_INT32,
    LULL_UINT32,
    LULL_INT64,
    LULL_UINT64,
    LULL_FLOAT,
    LULL_DOUBLE
} lull_type;

/* Integers wrap. The last three take integers only. A NaN is the minimum and the maximum. */
typedef enum lull_reduction {
    LULL_SUM,
    LULL_PRODUCT,
    LULL_MIN,
    LULL_MAX,
    LULL_AND,
    LULL_OR,
    LULL_XOR
} lull_reduction;

/*
 * Combines the ranks' arrays of `count` elements, element by element. Every rank gets the same
 * bits, and so does every run that places the ranks on hosts alike. `input` may be `output`.
 */
LULL_API int lull_job_allreduce(lull_job *job, const void *input, void *output, size_t count,
                                lull_type type, lull_reduction reduction, uint64_t deadline);

/*
 * Returns once every rank has called it, every message has been handled and every access has
 * completed: those begun before the calls, and those that their callbacks began in turn.
 */
LULL_API int lull_job_quiesce(lull_job *job, uint64_t deadline);

/*
 * Quiesces, then frees the job and its engine, even on an error other than -EDEADLK and -EBUSY. No
 * other thread may be using either, the progress thread aside. It first completes a barrier at
 * which the rank has arrived, or a lull_job_quiesce() that has timed out. If it fails, so does the
 * job on the other ranks.
 */
LULL_API int lull_job_leave(lull_job *job, uint64_t deadline);

/* ---- Failures ---- */

/*
 * Returns 0, or why the job has failed, with a sentence; `rank`, unless NULL, then gets the rank to
 * blame. A failure is found during progress, and is final: all that is left is lull_job_leave().
 *
 *   -ECONNRESET    the rank died, or left without the others
 *   -ECONNABORTED  it called lull_job_abort()
 *   -EHOSTUNREACH  its host was silent for the silence timeout
 *   -EPROTO        it sent a malformed packet, or made a different collective call
 *   -EIO           its network failed, or it had no memory for its traffic there
 *
 * Any thread; callbacks may.
 */
LULL_API int lull_job_status(const lull_job *job, int *rank);

/*
 * Ends the whole job: tells the other ranks, has the launcher end them, and exits with `status`,
 * or with 1 unless that is from 1 to 255. It flushes stdout and stderr, and runs no exit
 * handlers. Any thread; callbacks may.
 */
LULL_API __attribute__((noreturn)) void lull_job_abort(lull_job *job, int status);

/* ---- Rails ---- */

/*
 * The network devices that this rank uses, numbered from 0: none in a job on one host. Any thread
 * may call these four, and so may callbacks.
 */
LULL_API int lull_job_rail_count(const lull_job *job);

/* The device and its provider, as "eth0 (tcp;ofi_rxm)", or NULL if there is no such rail. */
LULL_API const char *lull_job_rail_name(const lull_job *job, int rail);

/* Bytes include lull's headers, not the provider's. A put or a get counts at its caller alone. */
typedef enum lull_rail_counter {
    LULL_RAIL_SENT_BYTES,
    LULL_RAIL_RECEIVED_BYTES,
    LULL_RAIL_SENDS /* operations given to the provider; small messages may share one */
} lull_rail_counter;

/* Since the join. 0 for an unknown rail or counter. */
LULL_API uint64_t lull_rail_counter_read(const lull_job *job, int rail, lull_rail_counter counter);

/* A name such as "sent_bytes", or NULL past the last counter. */
LULL_API const char *lull_rail_counter_name(lull_rail_counter counter);

#ifdef __cplusplus
}
#endif
#endif
