/* The arithmetic of allreduce. */
#ifndef LULL_JOB_REDUCE_H
#define LULL_JOB_REDUCE_H

#include <lull/job.h>

static inline size_t lull_type_size(lull_type type)
{
    return type == LULL_INT32 || type == LULL_UINT32 || type == LULL_FLOAT ? 4 : 8;
}

/* Combines `size` bytes of `left` and `right`, in that order. `result` may be either. */
void lull_reduce(lull_type type, lull_reduction reduction, void *result, const void *left,
                 const void *right, size_t size);

#endif
