/* The atomics, which the CPUs of a segment's own node perform. */
#include "job/transport/remote_access.h"

#include <stdatomic.h>

uint64_t lull_access_apply(const struct lull_access_request *request, void *word)
{
    _Atomic uint64_t *target = word;
    uint64_t old = request->expected;
    switch (request->kind) {
    case LULL_ACCESS_FETCH_ADD:
        return atomic_fetch_add(target, request->operand);
    case LULL_ACCESS_FETCH_AND:
        return atomic_fetch_and(target, request->operand);
    case LULL_ACCESS_FETCH_OR:
        return atomic_fetch_or(target, request->operand);
    case LULL_ACCESS_FETCH_XOR:
        return atomic_fetch_xor(target, request->operand);
    case LULL_ACCESS_COMPARE_SWAP:
        atomic_compare_exchange_strong(target, &old, request->operand);
        return old;
    default: /* a swap, or the signal of a put */
        return atomic_exchange(target, request->operand);
    }
}
