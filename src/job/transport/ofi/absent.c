/* Replaces the libfabric transport in a build without libfabric's headers. */
#include "job/transport/transport.h"
#include "sys/error.h"

static int fail_absent(struct lull_survey *unused)
{
    (void)unused;
    return lull_fail(-ENOTSUP,
                     "this lull was built without libfabric, which a job needs between hosts");
}

static int open_transport(lull_job *job, struct lull_peer_info *info, void *memory,
                          struct lull_transport **out)
{
    (void)job;
    (void)info;
    (void)memory;
    (void)out;
    return fail_absent(NULL);
}

const struct lull_transport_ops lull_ofi_transport = {
    .name = "ofi", .is_network = true, .open = open_transport, .survey = fail_absent};
