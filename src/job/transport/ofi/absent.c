/* Takes the transport's place in a build without libfabric's headers. */
#include "job/job.h"

int lull_network_open(lull_job *job, struct lull_peer_info *info)
{
    (void)job;
    (void)info;
    return lull_fail(-ENOTSUP,
                     "this lull was built without libfabric, which a job needs between hosts");
}
