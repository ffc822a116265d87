/* Replaces pmix.c in a build without PMIx's headers. */
#include "job/bootstrap/pmix.h"

int lull_pmix_place(struct lull_placement *placement)
{
    (void)placement;
    return lull_fail(-ENOTSUP,
                     "this lull was built without PMIx, so start the job with `lull run`");
}
