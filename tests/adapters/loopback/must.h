/*
 * This folder connects two ends of each library inside one process, for the tests and for the
 * benchmarks. A call that fails here ends the process.
 */
#ifndef LULL_TESTS_LOOPBACK_MUST_H
#define LULL_TESTS_LOOPBACK_MUST_H

#include <stdio.h>
#include <stdlib.h>

#define MUST_EQUAL(call, wanted) must_equal((long)(call), (long)(wanted), #call, __FILE__, __LINE__)
#define MUST(condition) MUST_EQUAL((condition) != 0, 1)

static inline void must_equal(long result, long wanted, const char *call, const char *file,
                              int line)
{
    if (result != wanted) {
        (void)fprintf(stderr, "%s:%d: %s gave %ld, not %ld\n", file, line, call, result, wanted);
        abort();
    }
}

#endif
