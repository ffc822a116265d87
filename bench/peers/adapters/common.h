#ifndef LULL_BENCH_ADAPTERS_COMMON_H
#define LULL_BENCH_ADAPTERS_COMMON_H

#include "harness/participant/participant.h"

#include <lull/engine.h>

/* Ends the process with lull's sentence if `result` is an error. */
static inline void must_succeed(int result)
{
    if (result < 0)
        party_die("%s", lull_last_error());
}

#endif
