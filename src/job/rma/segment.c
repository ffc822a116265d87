/*
 * Put, get and the atomics. Every rank of a host maps the segments of all, so an access there is a
 * copy or one instruction. An atomic from another host is done by the target's CPU, because a
 * network card's atomics are not atomic against a CPU's.
 */
#include "job/job.h"
#include "node/rendezvous.h"
#include "wait/callback.h"

#include <stdlib.h>

/* A blocking access to another host goes through a buffer of at most this size at a time. */
#define SLAB_BYTES ((size_t)4 << 20)

/*
 * An access on the host waits for nothing, but a loop of them may wait for a rank on another host
 * to be served, or for one that has died. So a thread makes progress before one in this many.
 * A flush counts as one, since it may have nothing to wait for either.
 */
enum {
    ACCESSES_PER_PASS = 31 /* a prime, so that a loop over several jobs serves each in turn */
};

static LULL_THREAD_LOCAL unsigned accesses_until_pass;

int lull_segments_map(lull_job *job)
{
    struct lull_node *node = &job->node;
    job->segments = calloc((size_t)node->count, sizeof *job->segments);
    job->abandoned = calloc((size_t)job->size, sizeof *job->abandoned);
    if (job->segments == NULL || job->abandoned == NULL) {
        return lull_fail_memory();
    }
    size_t bytes = 0;
    for (int member = 0; member < node->count; member++) {
        bytes += lull_round_to_pages(lull_job_segment_size(job, node->ranks[member]));
    }
    int result = bytes > 0 ? lull_rendezvous_extend_memory(node, bytes) : 0;
    char *next = node->extension;
    for (int member = 0; result == 0 && member < node->count; member++) {
        size_t size = lull_job_segment_size(job, node->ranks[member]);
        if (size > 0) {
            job->segments[member] = next;
            next += lull_round_to_pages(size);
        }
    }
    return result;
}

void *lull_job_segment(const lull_job *job)
{
    return job->segments[job->node.self];
}

size_t lull_job_segment_size(const lull_job *job, int rank)
{
    return rank >= 0 && rank < job->size ? job->directory.peers[rank].segment_size : 0;
}

static bool is_atomic(const struct lull_access_request *request)
{
    return request->kind >= LULL_ACCESS_FETCH_ADD;
}

static int check(const lull_job *job, const struct lull_access_request *request)
{
    if (request->rank < 0 || request->rank >= job->size) {
        return lull_job_refuse_rank(job, request->rank);
    }
    size_t limit = lull_job_segment_size(job, request->rank);
    if (request->offset > limit || request->size > limit - request->offset) {
        return lull_set_error(-ERANGE,
                              "%zu bytes at offset %zu leave the segment of rank %d, which has %zu",
                              request->size, request->offset, request->rank, limit);
    }
    if (is_atomic(request) && request->offset % sizeof(uint64_t) != 0) {
        return lull_set_error(-EINVAL, "an atomic's offset is %zu, which is no multiple of 8",
                              request->offset);
    }
    if (!is_atomic(request) && request->data == NULL && request->size != 0) {
        return lull_fail(-EINVAL, "an access's data is NULL, and its size is not 0");
    }
    return lull_job_admit(job);
}

uint64_t lull_access_apply(const struct lull_access_request *request, void *word)
{
    _Atomic uint64_t *target = word;
    if (request->kind == LULL_ACCESS_FETCH_ADD) {
        return atomic_fetch_add(target, request->operand);
    }
    uint64_t old = request->expected;
    atomic_compare_exchange_strong(target, &old, request->operand);
    return old;
}

static bool is_immediate(const lull_job *job, const struct lull_access_request *request)
{
    return lull_job_is_local(job, request->rank) || request->size == 0;
}

static void do_at_once(const lull_job *job, const struct lull_access_request *request)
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
    bool puts = request->kind == LULL_ACCESS_PUT;
    memmove(puts ? target : request->data, puts ? request->data : target, request->size);
    /* The access takes effect before the caller's next, a get after a put included. */
    lull_fence();
}

static void run_done(lull_job *job, int status, void *arg)
{
    const struct lull_access *access = arg;
    if (access->done != NULL) {
        access->done(job, status, access->arg);
    }
    /* After `done`, so that what it begins in turn is counted before this is not. */
    atomic_fetch_sub(&job->accesses, 1);
}

void lull_access_finish(lull_job *job, struct lull_access *access, int status)
{
    access->deferred = (struct lull_deferred){.status = status, .done = run_done, .arg = access};
    lull_backlog_add_finished(job, &access->deferred);
}

static void begin(lull_job *job, struct lull_access *access)
{
    atomic_fetch_add(&job->accesses, 1);
    atomic_fetch_add(&job->accesses_begun, 1);
    if (is_immediate(job, &access->request)) {
        do_at_once(job, &access->request);
        lull_access_finish(job, access, 0);
    } else {
        job->network->access(job->network, access);
    }
}

static int access_later(lull_job *job, const struct lull_access_request *request, lull_done_fn done,
                        void *arg)
{
    int result = check(job, request);
    if (result < 0) {
        return result;
    }
    if (done == NULL && is_immediate(job, request)) {
        do_at_once(job, request);
        return 0;
    }
    struct lull_access *access = malloc(sizeof *access);
    if (access == NULL) {
        return lull_fail_memory();
    }
    *access = (struct lull_access){.request = *request, .done = done, .arg = arg};
    begin(job, access);
    return 0;
}

/*
 * The network cannot be made to let go of memory, so a call that may give up lends it a copy. The
 * caller and the callback each hold a reference.
 *
 * The next blocking access to that rank first waits for the copies that were given up on. Or a loop
 * of retries would pile them up, and an old put could overwrite a later one that has completed.
 */
struct slab {
    atomic_int references;
    int status;
    atomic_uint *abandoned; /* that counts it, or NULL */
    _Alignas(uint64_t) char bytes[];
};

/* Returns whether that was the last reference. */
static bool drop(struct slab *slab)
{
    if (atomic_fetch_sub(&slab->references, 1) != 1) {
        return false;
    }
    if (slab->abandoned != NULL) {
        atomic_fetch_sub(slab->abandoned, 1);
    }
    free(slab);
    return true;
}

static void abandon(lull_job *job, struct slab *slab, int rank)
{
    slab->abandoned = &job->abandoned[rank];
    atomic_fetch_add(slab->abandoned, 1);
    if (drop(slab)) {
        /* It has ended meanwhile, so no callback is left to wake a thread that saw the count. */
        lull_engine_notify(job->engine);
    }
}

static bool is_zero(void *count)
{
    return atomic_load((atomic_uint *)count) == 0;
}

static void note_status(lull_job *job, int status, void *arg)
{
    (void)job;
    struct slab *slab = arg;
    slab->status = status;
    drop(slab);
}

static bool is_back(void *arg)
{
    const struct slab *slab = arg;
    return atomic_load(&slab->references) == 1;
}

static int access_slab(lull_job *job, struct lull_access_request request, uint64_t deadline)
{
    int result = lull_progress_until(job->engine, is_zero, &job->abandoned[request.rank], deadline);
    if (result < 0) {
        return result;
    }
    struct slab *slab = malloc(sizeof *slab + request.size);
    if (slab == NULL) {
        return lull_fail_memory();
    }
    atomic_init(&slab->references, 2);
    slab->abandoned = NULL;
    void *data = request.data;
    request.data = slab->bytes;
    if (request.kind == LULL_ACCESS_PUT) {
        memcpy(slab->bytes, data, request.size);
    }
    result = access_later(job, &request, note_status, slab);
    if (result < 0) {
        free(slab);
        return result;
    }
    result = lull_progress_until(job->engine, is_back, slab, deadline);
    if (result < 0) {
        abandon(job, slab, request.rank);
        return result;
    }
    if (slab->status < 0) {
        result = lull_job_status(job, NULL);
    }
    if (result == 0 && request.kind != LULL_ACCESS_PUT && data != NULL) {
        memcpy(data, slab->bytes, request.size);
    }
    drop(slab);
    return result;
}

static LULL_OUT_OF_LINE int access_far(lull_job *job, struct lull_access_request rest,
                                       uint64_t deadline)
{
    for (;;) {
        struct lull_access_request slab = rest;
        slab.size = rest.size < SLAB_BYTES ? rest.size : SLAB_BYTES;
        int result = access_slab(job, slab, deadline);
        if (result == -ETIMEDOUT && lull_now() >= deadline) {
            return lull_set_error(result, "rank %d had not served an access by the deadline",
                                  rest.rank);
        }
        if (result < 0 || slab.size == rest.size) {
            return result;
        }
        rest.offset += slab.size;
        rest.data = (char *)rest.data + slab.size;
        rest.size -= slab.size;
    }
}

static int progress_now_and_then(lull_job *job)
{
    if (LULL_LIKELY(accesses_until_pass-- != 0)) {
        return 0;
    }
    accesses_until_pass = ACCESSES_PER_PASS - 1;
    return lull_progress(job->engine);
}

static int access_now(lull_job *job, const struct lull_access_request *request, uint64_t deadline)
{
    int result = lull_in_callback() ? lull_fail_in_callback() : check(job, request);
    if (result < 0) {
        return result;
    }
    if (!is_immediate(job, request)) {
        return access_far(job, *request, deadline);
    }
    /* It comes first, so that an access which reports an error here has not taken effect. */
    result = progress_now_and_then(job);
    if (result < 0) {
        return result;
    }
    do_at_once(job, request);
    return 0;
}

static struct lull_access_request transfer(enum lull_access_kind kind, int rank, size_t offset,
                                           const void *data, size_t size)
{
    return (struct lull_access_request){
        .kind = kind, .rank = rank, .offset = offset, .size = size, .data = (void *)data};
}

static struct lull_access_request fetch_add(int rank, size_t offset, uint64_t addend, uint64_t *old)
{
    struct lull_access_request request =
        transfer(LULL_ACCESS_FETCH_ADD, rank, offset, old, sizeof *old);
    request.operand = addend;
    return request;
}

static struct lull_access_request compare_swap(int rank, size_t offset, uint64_t expected,
                                               uint64_t desired, uint64_t *old)
{
    struct lull_access_request request =
        transfer(LULL_ACCESS_COMPARE_SWAP, rank, offset, old, sizeof *old);
    request.operand = desired;
    request.expected = expected;
    return request;
}

int lull_put(lull_job *job, int rank, size_t offset, const void *data, size_t size,
             uint64_t deadline)
{
    const struct lull_access_request request = transfer(LULL_ACCESS_PUT, rank, offset, data, size);
    return access_now(job, &request, deadline);
}

int lull_get(lull_job *job, int rank, size_t offset, void *data, size_t size, uint64_t deadline)
{
    const struct lull_access_request request = transfer(LULL_ACCESS_GET, rank, offset, data, size);
    return access_now(job, &request, deadline);
}

int lull_fetch_add(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                   uint64_t deadline)
{
    const struct lull_access_request request = fetch_add(rank, offset, addend, old);
    return access_now(job, &request, deadline);
}

int lull_compare_swap(lull_job *job, int rank, size_t offset, uint64_t expected, uint64_t desired,
                      uint64_t *old, uint64_t deadline)
{
    const struct lull_access_request request = compare_swap(rank, offset, expected, desired, old);
    return access_now(job, &request, deadline);
}

int lull_put_async(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                   lull_done_fn done, void *arg)
{
    const struct lull_access_request request = transfer(LULL_ACCESS_PUT, rank, offset, data, size);
    return access_later(job, &request, done, arg);
}

int lull_get_async(lull_job *job, int rank, size_t offset, void *data, size_t size,
                   lull_done_fn done, void *arg)
{
    const struct lull_access_request request = transfer(LULL_ACCESS_GET, rank, offset, data, size);
    return access_later(job, &request, done, arg);
}

int lull_fetch_add_async(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                         lull_done_fn done, void *arg)
{
    const struct lull_access_request request = fetch_add(rank, offset, addend, old);
    return access_later(job, &request, done, arg);
}

int lull_compare_swap_async(lull_job *job, int rank, size_t offset, uint64_t expected,
                            uint64_t desired, uint64_t *old, lull_done_fn done, void *arg)
{
    const struct lull_access_request request = compare_swap(rank, offset, expected, desired, old);
    return access_later(job, &request, done, arg);
}

static bool is_flushed(void *arg)
{
    const lull_job *job = arg;
    return lull_job_is_settled(job) && (job->network == NULL || job->network->flush(job->network));
}

int lull_job_flush(lull_job *job, uint64_t deadline)
{
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    int result = progress_now_and_then(job);
    if (result >= 0) {
        result = lull_progress_until(job->engine, is_flushed, job, deadline);
    }
    if (lull_job_has_failed(job)) {
        /* The caller takes its memory back, which a device or another thread may still be using. */
        if (job->network != NULL) {
            job->network->shutdown(job->network, lull_job_status(job, NULL));
        }
        return lull_job_status(job, NULL);
    }
    if (result == -ETIMEDOUT && lull_now() >= deadline) {
        return lull_fail(result, "accesses or messages were still in flight at the deadline");
    }
    return result;
}
