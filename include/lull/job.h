/*
 * A job is a set of processes, called ranks, that send each other active messages and access each
 * other's memory segments. Ranks on one host communicate through shared memory, and ranks on
 * different hosts through libfabric. Link with lull-job.
 *
 * Message handlers are callbacks of the job's engine. They run inside any call that makes progress,
 * which includes the blocking sends and the collectives. If several threads make progress, handlers
 * run on several threads at once. Each message is delivered exactly once. Messages may be delivered
 * in any order, unless they are sent with LULL_ORDERED.
 *
 * A send from inside a callback never blocks, whatever its deadline. If the message does not fit in
 * the receiver's queue, it is copied to the sender's backlog, which later progress drains. If that
 * already holds a message, and this one would take it past its cap, the send returns -ENOBUFS.
 * While a rank has a backlog, its sends from outside callbacks wait.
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
#define LULL_MAX_PIECES 1024U /* the most pieces in one lull_sendv() or lull_send_async() */
#define LULL_MAX_HOST_RANKS 4096
#define LULL_MAX_RAILS 8
#define LULL_MAX_SEGMENT_SIZE ((uint64_t)1 << 40)

/*
 * A flag for a send. The message's handler starts only after the handlers of all earlier ordered
 * messages between the same two ranks have returned.
 */
#define LULL_ORDERED 1U

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_job lull_job;

/*
 * A received message, which is valid until its handler returns. Later versions may append fields.
 */
typedef struct lull_message {
    const void *data; /* It is aligned to 8 bytes. */
    size_t size;
    int rank; /* The rank that sent the message. */
} lull_message;

/*
 * Handles a message at its receiver. It is a callback, and `arg` is the one in the job's options,
 * or the one that was passed to lull_job_add_handler().
 */
typedef void (*lull_handler_fn)(lull_job *job, const lull_message *message, void *arg);

/*
 * Stores the `size` bytes at `input` of every rank in every rank's `output`, in the order of the
 * ranks, as MPI_Allgather() does. It returns 0 on success, and only once every rank has called it.
 */
typedef int (*lull_allgather_fn)(const void *input, void *output, size_t size, void *arg);

typedef struct lull_job_options {
    size_t size;
    /*
     * The rank's handlers. A sender names a handler by its index in the receiver's array. The array
     * is copied, and unused entries may be NULL.
     */
    const lull_handler_fn *handlers;
    size_t handler_count;
    /* This is passed to every handler. */
    void *arg;
    /*
     * The size in bytes of the rank's segment, which every rank can access. Ranks may choose
     * different sizes. By default there is no segment.
     */
    size_t segment_size;
    /*
     * The size in bytes of the rank's incoming queue, from 1 KiB to 1 GiB. It is rounded up to a
     * power of two, and must be the same on every rank. The default is LULL_QUEUE_SIZE.
     */
    size_t queue_size;
    /* The cap on the backlog, in bytes. The default is LULL_BACKLOG_SIZE. */
    size_t backlog_size;
    /*
     * The job fails if another host's kernel has not answered for this many nanoseconds, from 2
     * seconds to 24 hours. LULL_FOREVER means no timeout. The default is LULL_SILENCE_TIMEOUT,
     * which is 60 seconds unless it is set.
     */
    uint64_t silence_ns;
    /*
     * If this is set, the job consists of `rank_count` processes of the caller's choice, and lull
     * does not consult the launcher. Only the join calls it, a few times, with up to 2 KiB. The
     * join's deadline cannot interrupt it.
     */
    lull_allgather_fn allgather;
    void *allgather_arg;
    /* With `allgather`: the caller's place in its output, and the number of places. */
    int rank;
    int rank_count;
} lull_job_options;

/*
 * Joins the job that the process was launched in, and returns once every rank has joined. A program
 * that was started without a launcher is a job of one rank. If a launcher has started several tasks
 * that lull cannot join, the call fails. No handler runs before the first call that makes progress.
 *
 * A process may join more than once, and its n-th join meets the n-th join of the other ranks.
 * Joins with an `allgather` are not counted. One thread at a time may call it, and a callback gets
 * -EDEADLK.
 */
LULL_API int lull_job_join(const lull_job_options *options, uint64_t deadline, lull_job **out);

/*
 * These return the caller's rank, counted from 0, and the number of ranks. Any thread may call
 * them, and so may a callback.
 */
LULL_API int lull_job_rank(const lull_job *job);
LULL_API int lull_job_size(const lull_job *job);

/*
 * Returns the job's engine, which the job owns and destroys. Any thread may call it, and so may a
 * callback.
 */
LULL_API lull_engine *lull_job_engine(lull_job *job);

/*
 * These return the number of hosts, and the host of a rank or -EINVAL if there is no such rank.
 * Hosts are numbered from 0, in the order of their lowest ranks. The ranks of a host need not be
 * consecutive. Any thread may call them, and so may a callback.
 */
LULL_API int lull_job_host_count(const lull_job *job);
LULL_API int lull_job_host_of(const lull_job *job, int rank);

/* ---- Messages ---- */

/*
 * Sends a message that makes `rank`, which may be the caller, run `handler` on a copy of the data.
 * While the receiver's queue is full, the call waits and makes progress.
 *
 * When it returns 0, the caller may reuse the buffer. The message then arrives without any further
 * call by the sender, unless it went into the backlog or to another host. Such messages move only
 * while the sender makes progress, for example in lull_job_flush().
 *
 * After any error other than the job's failure, including -ETIMEDOUT, nothing is delivered. A
 * large message travels in parts. If its send times out, and the caller sends it again from the
 * same buffer, that call continues where the earlier one stopped.
 *
 * If the deadline is LULL_FOREVER, a large message to another host is sent without being copied,
 * and the call waits until the receiver has taken it.
 *
 * It returns -EINVAL for a bad rank, handler or flag, and -EMSGSIZE for a size above
 * LULL_MAX_MESSAGE_SIZE. Any thread may call it, and so may a callback.
 */
LULL_API int lull_send(lull_job *job, int rank, unsigned handler, const void *data, size_t size,
                       unsigned flags, uint64_t deadline);

/*
 * Does what lull_send() does, for one message that is the concatenation of `count` pieces. Any
 * thread may call it, and so may a callback.
 */
LULL_API int lull_sendv(lull_job *job, int rank, unsigned handler, const struct iovec *pieces,
                        size_t count, unsigned flags, uint64_t deadline);

/*
 * The callback that reports the end of an asynchronous operation. `status` is 0 on success, the
 * job's error if the job failed first, or -ECANCELED if the job was freed first.
 */
typedef void (*lull_done_fn)(lull_job *job, int status, void *arg);

/*
 * Sends a message as lull_sendv() does, but never waits, runs no callbacks, and does not copy the
 * data into the backlog. The data must therefore stay valid until `done` runs, although the array
 * of pieces need not.
 *
 * If the call returns 0, `done` runs exactly once, as a callback, during some progress after the
 * message has been sent. Any thread may call it, and so may a callback.
 */
LULL_API int lull_send_async(lull_job *job, int rank, unsigned handler, const struct iovec *pieces,
                             size_t count, unsigned flags, lull_done_fn done, void *arg);

/*
 * Sends a message to the sender of `message`. Only the handler of `message` may call it, and may do
 * so any number of times. It must pass the pointer that it was given, and not the address of a
 * copy.
 */
LULL_API int lull_reply(const lull_message *message, unsigned handler, const void *data,
                        size_t size, unsigned flags);

/*
 * Adds a handler with an argument of its own, so that a library can share a job that it has not
 * joined. This is a collective call, in which each rank passes its own `handler`. The handler's
 * index is the same on every rank, and above those of the join. It is stored in `index` before the
 * handler can run, and a rank may send to it once the call has returned 0. It returns -ENOSPC if
 * all indexes below LULL_MAX_HANDLERS are taken. One thread of the rank at a time may call it, and
 * a callback gets -EDEADLK.
 */
LULL_API int lull_job_add_handler(lull_job *job, lull_handler_fn handler, void *arg,
                                  unsigned *index, uint64_t deadline);

/* ---- Segments ---- */

/*
 * Returns the rank's own segment, or NULL if its size is 0. The segment is aligned to a page, and
 * initially zeroed. Any thread may call it, and so may a callback.
 */
LULL_API void *lull_job_segment(const lull_job *job);

/*
 * Returns the address at which the caller can read and write the segment of a rank on its host. It
 * returns NULL if the rank is on another host, has no segment, or does not exist. A store through
 * this pointer wakes nobody. Any thread may call it, and so may a callback.
 */
LULL_API void *lull_job_segment_of(const lull_job *job, int rank);

/*
 * Returns the size of a rank's segment, or 0 if there is no such rank. Any thread may call it, and
 * so may a callback.
 */
LULL_API size_t lull_job_segment_size(const lull_job *job, int rank);

/*
 * These copy `size` bytes to or from `offset` in the segment of `rank`, which may be the caller.
 * Puts, gets and atomics are together called accesses. An access returns -EINVAL for a bad rank,
 * and -ERANGE for a range that is not within the segment, and then writes nothing. A rank on
 * another host serves accesses only while it makes progress.
 *
 * When an access has completed, it has taken effect at its target, before anything that the caller
 * does next. Accesses that are in flight at the same time are not ordered with each other, or with
 * messages.
 *
 * The target may wait for a put or an atomic with lull_progress_until() on its job's engine. That
 * wait is woken at once, except by a plain put from another host, which it notices as
 * lull_poll_until() would.
 *
 * A blocking access makes progress while it waits. Within one host it does not wait, and makes
 * progress only occasionally. After an error such as -ETIMEDOUT the caller may reuse its memory,
 * but the access may still take effect later, in whole or in part. Later blocking accesses to the
 * same rank start only after it has.
 *
 * Any thread may call them, but a callback gets -EDEADLK.
 */
LULL_API int lull_put(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                      uint64_t deadline);
LULL_API int lull_get(lull_job *job, int rank, size_t offset, void *data, size_t size,
                      uint64_t deadline);

/*
 * Does what lull_put() does, and then atomically stores `signal` in the 64-bit word at
 * `signal_offset`, which must be a multiple of 8. A thread that reads the signal with acquire
 * ordering also sees the data. This wakes the target at once, from any host. Any thread may call
 * it, but a callback gets -EDEADLK.
 */
LULL_API int lull_put_signal(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                             size_t signal_offset, uint64_t signal, uint64_t deadline);

/*
 * These are blocking accesses to the 64-bit word at `offset`, which must be a multiple of 8, or
 * they return -EINVAL. They store the word's previous value in `old`, unless that is NULL. They are
 * atomic with respect to each other, from any host, and to the target's own C11 atomics.
 *
 * Any thread may call them, but a callback gets -EDEADLK.
 */
LULL_API int lull_fetch_add(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                            uint64_t deadline);
LULL_API int lull_compare_swap(lull_job *job, int rank, size_t offset, uint64_t expected,
                               uint64_t desired, uint64_t *old, uint64_t deadline);
LULL_API int lull_swap(lull_job *job, int rank, size_t offset, uint64_t desired, uint64_t *old,
                       uint64_t deadline);
LULL_API int lull_fetch_and(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                            uint64_t deadline);
LULL_API int lull_fetch_or(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                           uint64_t deadline);
LULL_API int lull_fetch_xor(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                            uint64_t deadline);

/*
 * These start the same accesses as the blocking calls, but never wait and run no callbacks. The
 * memory at `data` or `old` must stay valid until the access completes.
 *
 * If the call returns 0, `done` runs exactly once, as a callback, during some progress after the
 * access has completed. `done` may be NULL, for a caller that uses lull_job_flush() instead. Any
 * thread may call them, and so may a callback.
 */
LULL_API int lull_put_async(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                            lull_done_fn done, void *arg);
LULL_API int lull_get_async(lull_job *job, int rank, size_t offset, void *data, size_t size,
                            lull_done_fn done, void *arg);
LULL_API int lull_put_signal_async(lull_job *job, int rank, size_t offset, const void *data,
                                   size_t size, size_t signal_offset, uint64_t signal,
                                   lull_done_fn done, void *arg);
LULL_API int lull_fetch_add_async(lull_job *job, int rank, size_t offset, uint64_t addend,
                                  uint64_t *old, lull_done_fn done, void *arg);
LULL_API int lull_compare_swap_async(lull_job *job, int rank, size_t offset, uint64_t expected,
                                     uint64_t desired, uint64_t *old, lull_done_fn done, void *arg);
LULL_API int lull_swap_async(lull_job *job, int rank, size_t offset, uint64_t desired,
                             uint64_t *old, lull_done_fn done, void *arg);
LULL_API int lull_fetch_and_async(lull_job *job, int rank, size_t offset, uint64_t mask,
                                  uint64_t *old, lull_done_fn done, void *arg);
LULL_API int lull_fetch_or_async(lull_job *job, int rank, size_t offset, uint64_t mask,
                                 uint64_t *old, lull_done_fn done, void *arg);
LULL_API int lull_fetch_xor_async(lull_job *job, int rank, size_t offset, uint64_t mask,
                                  uint64_t *old, lull_done_fn done, void *arg);

/*
 * Waits until this rank's accesses have completed, its messages will arrive without any further
 * call by it, and the `done` callbacks of both have returned.
 *
 * If it returns the job's failure, the memory of the accesses is no longer in use either. It waits
 * past the deadline if that is needed to ensure this. After any other error, that memory is still
 * in use. Any thread may call it, but a callback gets -EDEADLK if the call would have to wait.
 */
LULL_API int lull_job_flush(lull_job *job, uint64_t deadline);

/* ---- Collectives ---- */

/*
 * Every rank must make the same collective calls in the same order. They make progress while they
 * wait. A call gets -EBUSY if another thread of the rank is in a collective call. After an error
 * such as -ETIMEDOUT the rank remains in the collective: the same call with the same arguments
 * resumes it, and any other gets -EALREADY. Until then its input must stay valid and unchanged.
 */

/*
 * Arrives at the barrier, unless the rank already has, and returns once every rank has arrived.
 * Whatever a rank wrote to its segment before arriving, and its completed accesses, are then
 * visible to all ranks. Messages and other accesses may still be in flight. One thread of the rank
 * at a time may call it, and a callback gets -EDEADLK.
 */
LULL_API int lull_job_barrier(lull_job *job, uint64_t deadline);

/*
 * Arrives at the barrier without waiting. From then on, any progress that the rank makes advances
 * the barrier. The rank completes it with lull_job_barrier_test() or lull_job_barrier(), and until
 * then another arrival returns -EALREADY. One thread of the rank at a time may call it, and a
 * callback gets -EDEADLK.
 */
LULL_API int lull_job_barrier_arrive(lull_job *job);

/*
 * Checks the barrier, making at most one pass. If all ranks have arrived, it completes the barrier
 * and returns 1. It returns 0 if some have not, and -EINVAL if this rank has not. One thread of the
 * rank at a time may call it, and a callback gets -EDEADLK.
 */
LULL_API int lull_job_barrier_test(lull_job *job);

/*
 * Copies the `size` bytes at `data` on the rank `root` to `data` on every other rank. One thread of
 * the rank at a time may call it, and a callback gets -EDEADLK.
 */
LULL_API int lull_job_broadcast(lull_job *job, int root, void *data, size_t size,
                                uint64_t deadline);

/*
 * Stores the `size` bytes at `input` of each rank r at `output` + r * `size`, on every rank.
 * `input` may be the caller's own place in `output`, but must not overlap it otherwise. One thread
 * of the rank at a time may call it, and a callback gets -EDEADLK.
 */
LULL_API int lull_job_allgather(lull_job *job, const void *input, void *output, size_t size,
                                uint64_t deadline);

/*
 * Sends each rank r the `size` bytes at `input` + r * `size`, and stores what r sends to the caller
 * at `output` + r * `size`. The two arrays must not overlap. One thread of the rank at a time may
 * call it, and a callback gets -EDEADLK.
 */
LULL_API int lull_job_alltoall(lull_job *job, const void *input, void *output, size_t size,
                               uint64_t deadline);

/*
 * Sends each rank r the bytes of `inputs[r]`, and stores what r sends to the caller in
 * `outputs[r]`. No output may overlap an input or another output. If a sender and its receiver give
 * different sizes, the job fails with -EPROTO. A size of 0 causes no message. One thread of the
 * rank at a time may call it, and a callback gets -EDEADLK.
 */
LULL_API int lull_job_alltoallv(lull_job *job, const struct iovec *inputs,
                                const struct iovec *outputs, uint64_t deadline);

/* The type of the elements of an allreduce or a scan. */
typedef enum lull_type {
    LULL_INT32,
    LULL_UINT32,
    LULL_INT64,
    LULL_UINT64,
    LULL_FLOAT,
    LULL_DOUBLE
} lull_type;

/*
 * The operation of an allreduce or a scan. Integer arithmetic wraps on overflow. LULL_AND, LULL_OR
 * and LULL_XOR accept only integers. If any operand is a NaN, so are the minimum and the maximum.
 */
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
 * Combines all ranks' `input` arrays of `count` elements, element by element, and stores the result
 * in every rank's `output`, which may be the same array as `input`. Every rank gets identical bits,
 * and so does every run that distributes the ranks over hosts in the same way. One thread of the
 * rank at a time may call it, and a callback gets -EDEADLK.
 */
LULL_API int lull_job_allreduce(lull_job *job, const void *input, void *output, size_t count,
                                lull_type type, lull_reduction reduction, uint64_t deadline);

/*
 * An exclusive scan. It is like lull_job_allreduce(), but combines only the `input` arrays of the
 * ranks below the caller. Rank 0 gets the operation's identity, such as 0 for a sum, or the type's
 * largest value for a minimum. One thread of the rank at a time may call it, and a callback gets
 * -EDEADLK.
 */
LULL_API int lull_job_exscan(lull_job *job, const void *input, void *output, size_t count,
                             lull_type type, lull_reduction reduction, uint64_t deadline);

/*
 * Returns once every rank has called it, every message has been handled, and every access has
 * completed. That covers the operations that were started before the calls, and any that their
 * callbacks started in turn. One thread of the rank at a time may call it, and a callback gets
 * -EDEADLK.
 */
LULL_API int lull_job_quiesce(lull_job *job, uint64_t deadline);

/*
 * Quiesces the job, and then frees the job and its engine. It frees them even if it returns an
 * error, unless that is -EDEADLK or -EBUSY. It first completes a barrier at which the rank has
 * arrived, or a lull_job_quiesce() that has timed out. If the call fails, the job fails on the
 * other ranks too.
 *
 * No other thread may be using the job or its engine, except for the engine's progress thread. A
 * callback gets -EDEADLK.
 */
LULL_API int lull_job_leave(lull_job *job, uint64_t deadline);

/* ---- Failures ---- */

/*
 * Returns 0 if the job has not failed. Otherwise it returns the error, sets the error message, and
 * stores the rank that caused the failure in `rank`, unless that is NULL. A failure is detected
 * during progress, and is permanent: the only useful call that remains is lull_job_leave().
 *
 *   -ECONNRESET    The rank died, or left without the others.
 *   -ECONNABORTED  The rank called lull_job_abort().
 *   -EHOSTUNREACH  The rank's host did not answer within the silence timeout.
 *   -EPROTO        The rank sent a malformed packet, or made a different collective call.
 *   -EIO           The rank's network failed, or it had no memory for network traffic.
 *
 * Any thread may call it, and so may a callback.
 */
LULL_API int lull_job_status(const lull_job *job, int *rank);

/*
 * Ends the whole job. It notifies the other ranks, asks the launcher to terminate them, and exits
 * with `status`, or with 1 if `status` is not between 1 and 255. It flushes stdout and stderr, and
 * runs no exit handlers. Any thread may call it, and so may a callback.
 */
LULL_API __attribute__((noreturn)) void lull_job_abort(lull_job *job, int status);

/* ---- Rails ---- */

/*
 * Returns the number of rails, which are the network devices that this rank uses. They are numbered
 * from 0, and a job on one host has none. Any thread may call it, and so may a callback.
 */
LULL_API int lull_job_rail_count(const lull_job *job);

/*
 * Returns the rail's device and provider, such as "eth0 (tcp;ofi_rxm)", or NULL if there is no such
 * rail. Any thread may call it, and so may a callback.
 */
LULL_API const char *lull_job_rail_name(const lull_job *job, int rail);

/*
 * Returns a message if the rank's network is worse than its user probably expects, and otherwise
 * NULL. That is the case if it uses TCP although its host has an RDMA card, or if it has no way to
 * notice that another host has gone silent. Any thread may call it, and so may a callback.
 */
LULL_API const char *lull_job_network_warning(const lull_job *job);

/*
 * The counters of a rail. Byte counts include lull's headers, but not the provider's. A put or a
 * get is counted only at the rank that makes it.
 */
typedef enum lull_rail_counter {
    LULL_RAIL_SENT_BYTES,
    LULL_RAIL_RECEIVED_BYTES,
    LULL_RAIL_SENDS /* Operations posted to the provider. Small messages may share one. */
} lull_rail_counter;

/*
 * Returns the counter's total since the join, or 0 for an unknown rail or counter. Any thread may
 * call it, and so may a callback.
 */
LULL_API uint64_t lull_rail_counter_read(const lull_job *job, int rail, lull_rail_counter counter);

/*
 * Returns the counter's name, such as "sent_bytes", or NULL for a value past the last counter. Any
 * thread may call it, and so may a callback.
 */
LULL_API const char *lull_rail_counter_name(lull_rail_counter counter);

#ifdef __cplusplus
}
#endif
#endif
