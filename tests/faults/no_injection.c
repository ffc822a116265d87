/* The functions behind ATTEMPT for programs that inject no faults. Any error is fatal. */
#include "faults/lifecycles.h"

#include <stdio.h>
#include <stdlib.h>

void attempt_begin(void)
{
}

bool attempt_was_refused(int result, const char *call)
{
    if (result < 0) {
        (void)fprintf(stderr, "%s gave %d: %s\n", call, result, lull_last_error());
        abort();
    }
    return false;
}
