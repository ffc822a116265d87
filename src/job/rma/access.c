/*
 * The public calls for puts, gets and atomics, which are together called accesses. Every rank maps
 * the segments of its whole node, so an access within a node is a copy or a single instruction. An
 * atomic from another node is performed by the target's CPU, because the atomics of a network card
 * are not atomic with respect to those of a CPU.
 */
#include "job/failure/failure.h"
#include "job/messaging/backlog.h"
#include "wait/callback.h"

#include <stdlib.h>

/* A blocking access to another node is split into pieces that fit a bounce buffer of this size. */
#define MAX_BOUNCE_BYTES ((size_t)4 << 20)

/*
 * An access within a node never waits. But a loop of them may be waiting for a rank on another node
 * that needs this rank's progress, or for a rank that has died. So a thread makes a pass before one
 * in this many. A flush counts as one too, since it may also return without waiting. The number is
 * a prime, so that a loop that uses several jobs makes progress on each of them in turn.
 */
enum {
    ACCESSES_PER_PASS = 31
};

static LULL_THREAD_LOCAL unsigned accesses_until_pass;

static bool is_atomic(const struct lull_access_request *request)
{
    return request->kind >= LULL_ACCESS_FETCH_ADD;
}

static int check_request(const lull_job *job, const struct lull_access_request *request)
{
    if (request->rank < 0 || request->rank >= job->size) {
        return lull_job_reject_rank(job, request->rank);
    }
    size_t limit = job->directory.peers[request->rank].segment_size;
    if (request->offset > limit || request->size > limit - request->offset) {
        return lull_set_error(-ERANGE,
                              "%zu bytes at offset %zu leave the segment of rank %d, which has %zu",
                              request->size, request->offset, request->rank, limit);
    }
    if (is_atomic(request) && request->offset % sizeof(uint64_t) != 0) {
        return lull_set_error(-EINVAL, "an atomic's offset is %zu, which is not a multiple of 8",
                              request->offset);
    }
    if (!is_atomic(request) && request->data == NULL && request->size != 0) {
        return lull_fail(-EINVAL, "an access's data is NULL, and its size is not 0");
    }
    return lull_job_check_open(job);
}

/* Whether the request can be performed at once, without the network. */
static bool is_direct(const lull_job *job, const struct lull_access_request *request)
{
    return lull_job_is_local(job, request->rank) || request->size == 0;
}

static void access_directly(const lull_job *job, const struct lull_access_request *request)
{
    if (request->size == 0) {
        return;
    }
    char *target = job->segments[job->directory.locations[request->rank].member] + request->offset;
    if (is_atomic(request)) {
        uint64_t old = lull_access_apply(request, target);
        if (request->data != NULL) {
            memcpy(request->data, &old, sizeof old);
        }
        return;
    }
    bool is_put = request->kind == LULL_ACCESS_PUT;
    memmove(is_put ? target : request->data, is_put ? request->data : target, request->size);
    /*
     * The access must take effect before the caller's next one, even if that is a get after a put.
     */
    lull_fence();
}

/* An access from its start until its callback has returned. The backlog frees it. */
struct pending_access {
    struct lull_completion completion;
    struct lull_access access;
};

static void finish_access(lull_job *job, struct lull_access *access, int status)
{
    struct pending_access *pending =
        (void *)((char *)access - offsetof(struct pending_access, access));
    pending->completion.status = status;
    lull_backlog_add_completion(job, &pending->completion);
}

static int access_async(lull_job *job, struct lull_access_request request, lull_done_fn done,
                        void *arg)
{
    int result = check_request(job, &request);
    if (result < 0) {
        return result;
    }
    if (done == NULL && is_direct(job, &request)) {
        access_directly(job, &request);
        return 0;
    }
    struct pending_access *pending = malloc(sizeof *pending);
    if (pending == NULL) {
        return lull_fail_memory();
    }
    *pending = (struct pending_access){
        .completion = {.done = done, .arg = arg, .counter = &job->pending_accesses, .charge = 1},
        .access = {.request = request, .finish = finish_access}};
    atomic_fetch_add(&job->pending_accesses, 1);
    atomic_fetch_add(&job->started_accesses, 1);
    if (is_direct(job, &request)) {
        access_directly(job, &request);
        finish_access(job, &pending->access, 0);
    } else {
        job->network->ops->access(job->network, &pending->access);
    }
    return 0;
}

/*
 * An access on the network cannot be cancelled, but a blocking call may time out. So the call gives
 * the network a bounce buffer instead of the caller's memory. The call and the access's callback
 * each hold a reference to the buffer.
 *
 * A blocking access first waits for the earlier accesses to the same rank that were abandoned in
 * this way. Otherwise a retry loop would pile up buffers, and an abandoned put could overwrite a
 * later one that has completed.
 */
struct bounce_buffer {
    atomic_int references;
    int status;
    atomic_uint *abandoned; /* the counter that includes this buffer, once it has been abandoned */
    _Alignas(uint64_t) char bytes[];
};

/* Drops a reference, and returns whether that was the last. */
static bool release_buffer(struct bounce_buffer *buffer)
{
    if (atomic_fetch_sub(&buffer->references, 1) != 1) {
        return false;
    }
    if (buffer->abandoned != NULL) {
        atomic_fetch_sub(buffer->abandoned, 1);
    }
    free(buffer);
    return true;
}

static void abandon_buffer(lull_job *job, struct bounce_buffer *buffer, int rank)
{
    buffer->abandoned = &job->abandoned_accesses[rank];
    atomic_fetch_add(buffer->abandoned, 1);
    if (release_buffer(buffer)) {
        /* The callback has already run, so nothing else would wake a thread that saw the count. */
        lull_engine_notify(job->engine);
    }
}

static bool is_zero(void *count)
{
    return atomic_load((atomic_uint *)count) == 0;
}

static void on_bounce_done(lull_job *job, int status, void *arg)
{
    (void)job;
    struct bounce_buffer *buffer = arg;
    buffer->status = status;
    release_buffer(buffer);
}

static bool bounce_is_done(void *arg)
{
    const struct bounce_buffer *buffer = arg;
    return atomic_load(&buffer->references) == 1;
}

static int access_through_buffer(lull_job *job, struct lull_access_request request,
                                 uint64_t deadline)
{
    int result =
        lull_progress_until(job->engine, is_zero, &job->abandoned_accesses[request.rank], deadline);
    if (result < 0) {
        return result;
    }
    struct bounce_buffer *buffer = malloc(sizeof *buffer + request.size);
    if (buffer == NULL) {
        return lull_fail_memory();
    }
    atomic_init(&buffer->references, 2);
    buffer->abandoned = NULL;
    void *data = request.data;
    request.data = buffer->bytes;
    if (request.kind == LULL_ACCESS_PUT) {
        memcpy(buffer->bytes, data, request.size);
    }
    result = access_async(job, request, on_bounce_done, buffer);
    if (result < 0) {
        free(buffer);
        return result;
    }
    result = lull_progress_until(job->engine, bounce_is_done, buffer, deadline);
    if (result < 0) {
        abandon_buffer(job, buffer, request.rank);
        return result;
    }
    if (buffer->status < 0) {
        result = lull_job_status(job, NULL);
    }
    if (result == 0 && request.kind != LULL_ACCESS_PUT && data != NULL) {
        memcpy(data, buffer->bytes, request.size);
    }
    release_buffer(buffer);
    return result;
}

static LULL_OUT_OF_LINE int access_remote(lull_job *job, struct lull_access_request rest,
                                          uint64_t deadline)
{
    for (;;) {
        struct lull_access_request piece = rest;
        piece.size = rest.size < MAX_BOUNCE_BYTES ? rest.size : MAX_BOUNCE_BYTES;
        int result = access_through_buffer(job, piece, deadline);
        if (result == -ETIMEDOUT && lull_now() >= deadline) {
            return lull_set_error(result, "rank %d had not served an access by the deadline",
                                  rest.rank);
        }
        if (result < 0 || piece.size == rest.size) {
            return result;
        }
        rest.offset += piece.size;
        rest.data = (char *)rest.data + piece.size;
        rest.size -= piece.size;
    }
}

static int progress_periodically(lull_job *job)
{
    if (LULL_LIKELY(accesses_until_pass-- != 0)) {
        return 0;
    }
    accesses_until_pass = ACCESSES_PER_PASS - 1;
    return lull_progress(job->engine);
}

static int access_blocking(lull_job *job, struct lull_access_request request, uint64_t deadline)
{
    int result = lull_in_callback() ? lull_fail_in_callback() : check_request(job, &request);
    if (result < 0) {
        return result;
    }
    if (!is_direct(job, &request)) {
        return access_remote(job, request, deadline);
    }
    /* The pass comes first, so that an access that returns its error has not taken effect. */
    result = progress_periodically(job);
    if (result < 0) {
        return result;
    }
    access_directly(job, &request);
    return 0;
}

static struct lull_access_request transfer(enum lull_access_kind kind, int rank, size_t offset,
                                           const void *data, size_t size)
{
    return (struct lull_access_request){
        .kind = kind, .rank = rank, .offset = offset, .size = size, .data = (void *)data};
}

static struct lull_access_request atomic(enum lull_access_kind kind, int rank, size_t offset,
                                         uint64_t operand, uint64_t expected, uint64_t *old)
{
    return (struct lull_access_request){kind, rank, offset, sizeof *old, old, operand, expected};
}

int lull_put(lull_job *job, int rank, size_t offset, const void *data, size_t size,
             uint64_t deadline)
{
    return access_blocking(job, transfer(LULL_ACCESS_PUT, rank, offset, data, size), deadline);
}

int lull_get(lull_job *job, int rank, size_t offset, void *data, size_t size, uint64_t deadline)
{
    return access_blocking(job, transfer(LULL_ACCESS_GET, rank, offset, data, size), deadline);
}

int lull_fetch_add(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                   uint64_t deadline)
{
    return access_blocking(job, atomic(LULL_ACCESS_FETCH_ADD, rank, offset, addend, 0, old),
                           deadline);
}

int lull_compare_swap(lull_job *job, int rank, size_t offset, uint64_t expected, uint64_t desired,
                      uint64_t *old, uint64_t deadline)
{
    return access_blocking(
        job, atomic(LULL_ACCESS_COMPARE_SWAP, rank, offset, desired, expected, old), deadline);
}

int lull_put_async(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                   lull_done_fn done, void *arg)
{
    return access_async(job, transfer(LULL_ACCESS_PUT, rank, offset, data, size), done, arg);
}

int lull_get_async(lull_job *job, int rank, size_t offset, void *data, size_t size,
                   lull_done_fn done, void *arg)
{
    return access_async(job, transfer(LULL_ACCESS_GET, rank, offset, data, size), done, arg);
}

int lull_fetch_add_async(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                         lull_done_fn done, void *arg)
{
    return access_async(job, atomic(LULL_ACCESS_FETCH_ADD, rank, offset, addend, 0, old), done,
                        arg);
}

int lull_compare_swap_async(lull_job *job, int rank, size_t offset, uint64_t expected,
                            uint64_t desired, uint64_t *old, lull_done_fn done, void *arg)
{
    return access_async(job, atomic(LULL_ACCESS_COMPARE_SWAP, rank, offset, desired, expected, old),
                        done, arg);
}

static bool is_flushed(void *arg)
{
    const lull_job *job = arg;
    return lull_job_is_drained(job) &&
           (job->network == NULL || job->network->ops->flush(job->network));
}

int lull_job_flush(lull_job *job, uint64_t deadline)
{
    if (lull_in_callback()) {
        return !lull_job_has_failed(job) && is_flushed(job) ? 0 : lull_fail_in_callback();
    }
    int result = progress_periodically(job);
    if (result >= 0) {
        result = lull_progress_until(job->engine, is_flushed, job, deadline);
    }
    if (lull_job_has_failed(job)) {
        /* The caller may now reuse its memory, so no device or thread may go on accessing it. */
        lull_job_shutdown_network(job, lull_job_status(job, NULL));
        return lull_job_status(job, NULL);
    }
    if (result == -ETIMEDOUT && lull_now() >= deadline) {
        return lull_fail(result, "accesses or messages were still in flight at the deadline");
    }
    return result;
}
