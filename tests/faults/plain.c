/* For programs that inject nothing. */
#include "faults/uses.h"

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
