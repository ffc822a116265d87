#include "job/collectives/reduce.h"

#include <math.h>
#include <string.h>

/* The elements are copied in and out, since they also travel in words of another type. */
#define COMBINE(element, expression)                                                               \
    for (size_t at = 0; at < size; at += sizeof(element)) {                                        \
        element a;                                                                                 \
        element b;                                                                                 \
        memcpy(&a, left + at, sizeof a);                                                           \
        memcpy(&b, right + at, sizeof b);                                                          \
        a = (expression);                                                                          \
        memcpy(result + at, &a, sizeof a);                                                         \
    }

#define DEFINE(name, element, expression)                                                          \
    static void name(char *result, const char *left, const char *right, size_t size)               \
    {                                                                                              \
        COMBINE(element, expression)                                                               \
    }

/* Signed integers share these with the unsigned, whose arithmetic wraps. */
#define DEFINE_BITS(suffix, element)                                                               \
    DEFINE(sum_##suffix, element, a + b)                                                           \
    DEFINE(product_##suffix, element, (a) * (b))                                                   \
    DEFINE(and_##suffix, element, (a) & (b))                                                       \
    DEFINE(or_##suffix, element, a | b)                                                            \
    DEFINE(xor_##suffix, element, a ^ b)

#define DEFINE_ORDER(suffix, element)                                                              \
    DEFINE(min_##suffix, element, b < a ? b : a)                                                   \
    DEFINE(max_##suffix, element, b > a ? b : a)

#define DEFINE_REAL(suffix, element)                                                               \
    DEFINE(sum_##suffix, element, a + b)                                                           \
    DEFINE(product_##suffix, element, (a) * (b))                                                   \
    DEFINE(min_##suffix, element, b < a || isnan(b) ? b : a)                                       \
    DEFINE(max_##suffix, element, b > a || isnan(b) ? b : a)

DEFINE_BITS(32, uint32_t)
DEFINE_BITS(64, uint64_t)
DEFINE_ORDER(int32, int32_t)
DEFINE_ORDER(uint32, uint32_t)
DEFINE_ORDER(int64, int64_t)
DEFINE_ORDER(uint64, uint64_t)
DEFINE_REAL(float, float)
DEFINE_REAL(double, double)

typedef void (*combine_fn)(char *result, const char *left, const char *right, size_t size);

static const combine_fn table[LULL_DOUBLE + 1][LULL_XOR + 1] = {
    [LULL_INT32] = {sum_32, product_32, min_int32, max_int32, and_32, or_32, xor_32},
    [LULL_UINT32] = {sum_32, product_32, min_uint32, max_uint32, and_32, or_32, xor_32},
    [LULL_INT64] = {sum_64, product_64, min_int64, max_int64, and_64, or_64, xor_64},
    [LULL_UINT64] = {sum_64, product_64, min_uint64, max_uint64, and_64, or_64, xor_64},
    [LULL_FLOAT] = {sum_float, product_float, min_float, max_float},
    [LULL_DOUBLE] = {sum_double, product_double, min_double, max_double},
};

void lull_reduce(lull_type type, lull_reduction reduction, void *result, const void *left,
                 const void *right, size_t size)
{
    table[type][reduction](result, left, right, size);
}
