/* Error handling for the subjects that call lull. */
#ifndef LULL_BENCH_SUBJECTS_CHECK_H
#define LULL_BENCH_SUBJECTS_CHECK_H

#include "harness/participant/participant.h"

#include <lull/base.h>

/* Ends the process with lull's error message if `result` is an error. */
static inline void must_succeed(int result)
{
    if (result < 0)
        participant_die("%s", lull_last_error());
}

#endif
