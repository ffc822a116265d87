/* The public calls for puts, gets and atomics. Each only describes its access. */
#include "job/rma/access.h"

static struct lull_access_request transfer(enum lull_access_kind kind, int rank, size_t offset,
                                           const void *data, size_t size)
{
    return (struct lull_access_request){
        .kind = kind, .rank = rank, .offset = offset, .size = size, .data = (void *)data};
}

static struct lull_access_request atomic(enum lull_access_kind kind, int rank, size_t offset,
                                         uint64_t operand, uint64_t expected, uint64_t *old)
{
    return (struct lull_access_request){kind, rank, offset, sizeof *old, old, operand, expected, 0};
}

static struct lull_access_request signalling_put(int rank, size_t offset, const void *data,
                                                 size_t size, size_t signal_offset, uint64_t signal)
{
    struct lull_access_request request = transfer(LULL_ACCESS_PUT_SIGNAL, rank, offset, data, size);
    request.operand = signal;
    request.signal_offset = signal_offset;
    return request;
}

int lull_put(lull_job *job, int rank, size_t offset, const void *data, size_t size,
             uint64_t deadline)
{
    return lull_access_blocking(job, transfer(LULL_ACCESS_PUT, rank, offset, data, size), deadline);
}

int lull_get(lull_job *job, int rank, size_t offset, void *data, size_t size, uint64_t deadline)
{
    return lull_access_blocking(job, transfer(LULL_ACCESS_GET, rank, offset, data, size), deadline);
}

int lull_put_signal(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                    size_t signal_offset, uint64_t signal, uint64_t deadline)
{
    return lull_access_blocking(
        job, signalling_put(rank, offset, data, size, signal_offset, signal), deadline);
}

int lull_fetch_add(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                   uint64_t deadline)
{
    return lull_access_blocking(job, atomic(LULL_ACCESS_FETCH_ADD, rank, offset, addend, 0, old),
                                deadline);
}

int lull_compare_swap(lull_job *job, int rank, size_t offset, uint64_t expected, uint64_t desired,
                      uint64_t *old, uint64_t deadline)
{
    return lull_access_blocking(
        job, atomic(LULL_ACCESS_COMPARE_SWAP, rank, offset, desired, expected, old), deadline);
}

int lull_swap(lull_job *job, int rank, size_t offset, uint64_t desired, uint64_t *old,
              uint64_t deadline)
{
    return lull_access_blocking(job, atomic(LULL_ACCESS_SWAP, rank, offset, desired, 0, old),
                                deadline);
}

int lull_fetch_and(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                   uint64_t deadline)
{
    return lull_access_blocking(job, atomic(LULL_ACCESS_FETCH_AND, rank, offset, mask, 0, old),
                                deadline);
}

int lull_fetch_or(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                  uint64_t deadline)
{
    return lull_access_blocking(job, atomic(LULL_ACCESS_FETCH_OR, rank, offset, mask, 0, old),
                                deadline);
}

int lull_fetch_xor(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                   uint64_t deadline)
{
    return lull_access_blocking(job, atomic(LULL_ACCESS_FETCH_XOR, rank, offset, mask, 0, old),
                                deadline);
}

int lull_put_async(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                   lull_done_fn done, void *arg)
{
    return lull_access_async(job, transfer(LULL_ACCESS_PUT, rank, offset, data, size), done, arg);
}

int lull_get_async(lull_job *job, int rank, size_t offset, void *data, size_t size,
                   lull_done_fn done, void *arg)
{
    return lull_access_async(job, transfer(LULL_ACCESS_GET, rank, offset, data, size), done, arg);
}

int lull_put_signal_async(lull_job *job, int rank, size_t offset, const void *data, size_t size,
                          size_t signal_offset, uint64_t signal, lull_done_fn done, void *arg)
{
    return lull_access_async(job, signalling_put(rank, offset, data, size, signal_offset, signal),
                             done, arg);
}

int lull_fetch_add_async(lull_job *job, int rank, size_t offset, uint64_t addend, uint64_t *old,
                         lull_done_fn done, void *arg)
{
    return lull_access_async(job, atomic(LULL_ACCESS_FETCH_ADD, rank, offset, addend, 0, old), done,
                             arg);
}

int lull_compare_swap_async(lull_job *job, int rank, size_t offset, uint64_t expected,
                            uint64_t desired, uint64_t *old, lull_done_fn done, void *arg)
{
    return lull_access_async(
        job, atomic(LULL_ACCESS_COMPARE_SWAP, rank, offset, desired, expected, old), done, arg);
}

int lull_swap_async(lull_job *job, int rank, size_t offset, uint64_t desired, uint64_t *old,
                    lull_done_fn done, void *arg)
{
    return lull_access_async(job, atomic(LULL_ACCESS_SWAP, rank, offset, desired, 0, old), done,
                             arg);
}

int lull_fetch_and_async(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                         lull_done_fn done, void *arg)
{
    return lull_access_async(job, atomic(LULL_ACCESS_FETCH_AND, rank, offset, mask, 0, old), done,
                             arg);
}

int lull_fetch_or_async(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                        lull_done_fn done, void *arg)
{
    return lull_access_async(job, atomic(LULL_ACCESS_FETCH_OR, rank, offset, mask, 0, old), done,
                             arg);
}

int lull_fetch_xor_async(lull_job *job, int rank, size_t offset, uint64_t mask, uint64_t *old,
                         lull_done_fn done, void *arg)
{
    return lull_access_async(job, atomic(LULL_ACCESS_FETCH_XOR, rank, offset, mask, 0, old), done,
                             arg);
}
