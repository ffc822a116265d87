/* The element-wise arithmetic of an allreduce or a scan. */
#ifndef LULL_JOB_COLLECTIVES_REDUCE_H
#define LULL_JOB_COLLECTIVES_REDUCE_H

#include <lull/job.h>

static inline size_t lull_type_size(lull_type type)
{
    return type == LULL_INT32 || type == LULL_UINT32 || type == LULL_FLOAT ? 4 : 8;
}

/* Sets `result` to `left` op `right`, for arrays of `size` bytes. `result` may be either input. */
void lull_reduce(lull_type type, lull_reduction reduction, void *result, const void *left,
                 const void *right, size_t size);

/* Fills an array of `size` bytes with the value that leaves the other operand unchanged. */
void lull_reduce_identity(lull_type type, lull_reduction reduction, void *result, size_t size);

/* Checks the arguments of an allreduce or a scan. */
int lull_reduction_check(const void *input, const void *output, size_t count, lull_type type,
                         lull_reduction reduction);

#endif
