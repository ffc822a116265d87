/* Opens and closes a rail's fabric, domain, address vector, completion queue and endpoint. */
#include "job/transport/ofi/rail.h"

#include "job/failure/failure.h"
#include "job/transport/ofi/disconnect.h"
#include "job/transport/ofi/operation.h"
#include "job/transport/ofi/workarounds.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <sys/random.h>

/* Converts the result of a libfabric call to 0, or to a negative errno with an error message. */
static int check(const struct lull_rail *rail, const char *call, int status)
{
    return status >= 0 ? 0
                       : lull_set_error(-lull_ofi_errno(status), "%s failed on %s: %s", call,
                                        rail->stats->name, lull_libfabric.strerror(-status));
}

/* Calls a libfabric function and checks it, unless `result` already holds an earlier error. */
#define TRY(result, rail, function, ...)                                                           \
    ((result) < 0 ? (result) : check(rail, #function, function(__VA_ARGS__)))

static int open_completion_queue(struct lull_rail *rail)
{
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(rail->domain, &attributes, &rail->cq, NULL) == 0) {
        return 0;
    }
    /* Some providers have no descriptor to sleep on. The engine polls their queues with backoff. */
    attributes.wait_obj = FI_WAIT_NONE;
    return check(rail, "fi_cq_open", fi_cq_open(rail->domain, &attributes, &rail->cq, NULL));
}

static int create_endpoint(struct lull_rail *rail)
{
    return rail->is_verbs ? lull_ofi_create_verbs_endpoint(rail)
                          : fi_endpoint(rail->domain, rail->info, &rail->endpoint, NULL);
}

static int open_endpoint(struct lull_rail *rail)
{
    struct fi_av_attr av = {.type = rail->info->domain_attr->av_type};
    av.type = av.type != FI_AV_UNSPEC ? av.type : FI_AV_TABLE;
    int result = check(rail, "fi_fabric",
                       lull_libfabric.fabric(rail->info->fabric_attr, &rail->fabric, NULL));
    result = TRY(result, rail, fi_domain, rail->fabric, rail->info, &rail->domain, NULL);
    result = TRY(result, rail, fi_av_open, rail->domain, &av, &rail->av, NULL);
    result = result < 0 ? result : open_completion_queue(rail);
    result = result < 0 ? result : check(rail, "fi_endpoint", create_endpoint(rail));
    result = TRY(result, rail, fi_ep_bind, rail->endpoint, &rail->av->fid, 0);
    result = TRY(result, rail, fi_ep_bind, rail->endpoint, &rail->cq->fid, FI_TRANSMIT | FI_RECV);
    return TRY(result, rail, fi_enable, rail->endpoint);
}

/* Registers the segment for remote access, and stores its address and key in `rail_info`. */
static int register_segment(struct lull_rail *rail, void *memory, size_t size,
                            struct lull_rail_info *rail_info)
{
    const struct fi_domain_attr *domain = rail->info->domain_attr;
    /* If the provider lets lull choose the key, it is made as hard to guess as its size allows. */
    uint64_t key = 0;
    if (getrandom(&key, sizeof key, 0) < 0) {
        return lull_fail_errno("get random bytes");
    }
    if (domain->mr_key_size < sizeof key) {
        key &= (UINT64_C(1) << 8 * domain->mr_key_size) - 1;
    }
    /* A key of all ones would mean FI_KEY_NOTAVAIL. */
    key /= 4;
    struct fid_mr **mr = &rail->segment;
    int result = check(rail, "registering memory (see `ulimit -l`)",
                       fi_mr_reg(rail->domain, memory, size, FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
                                 key, 0, mr, NULL));
    if ((domain->mr_mode & FI_MR_ENDPOINT) != 0) {
        result = TRY(result, rail, fi_mr_bind, *mr, &rail->endpoint->fid, 0);
        result = TRY(result, rail, fi_mr_enable, *mr);
    }
    if (result == 0) {
        rail_info->segment_base = (domain->mr_mode & FI_MR_VIRT_ADDR) != 0 ? (uintptr_t)memory : 0;
        rail_info->segment_key = fi_mr_key(*mr);
    }
    return result;
}

/* Closes the segment's registration and, with `closes_all`, the rest of what has been opened. */
static void close_objects(struct lull_rail *rail, bool closes_all)
{
    /* Each of these starts with its struct fid. */
    void *objects[] = {rail->segment, rail->endpoint, rail->cq,
                       rail->av,      rail->domain,   rail->fabric};
    size_t count = closes_all ? sizeof objects / sizeof *objects : 1;
    for (size_t index = 0; index < count; index++) {
        if (objects[index] != NULL) {
            fi_close(objects[index]);
        }
    }
}

int lull_rail_open(struct lull_rail *rail, const struct lull_device *device,
                   struct lull_rail_info *rail_info)
{
    struct lull_ofi *ofi = rail->ofi;
    rail->info = device->info;
    rail->is_verbs = strcmp(rail->info->fabric_attr->prov_name, "verbs;ofi_rxm") == 0;
    *rail_info = device->rail_info;
    (void)snprintf(rail->stats->name, sizeof rail->stats->name, "%s (%s)",
                   rail->info->domain_attr->name, rail->info->fabric_attr->prov_name);
    bool is_enough = rail->info->ep_attr->max_msg_size >= LULL_LARGE_FRAME_BYTES;
    size_t length = sizeof rail_info->address;
    int result = is_enough ? open_endpoint(rail) : check(rail, "sending a mebibyte", -FI_EMSGSIZE);
    result = TRY(result, rail, fi_getname, &rail->endpoint->fid, rail_info->address, &length);
    if (result == 0 && ofi->limits.segment_size > 0) {
        result =
            register_segment(rail, lull_job_segment(ofi->job), ofi->limits.segment_size, rail_info);
    }
    if (result < 0) {
        close_objects(rail, true);
        *rail = (struct lull_rail){.ofi = ofi, .stats = rail->stats};
    }
    return result;
}

void lull_rail_post_receive(struct lull_rail *rail, struct lull_operation *op)
{
    ssize_t status =
        op->capacity == LULL_SMALL_FRAME_BYTES
            ? fi_recv(rail->endpoint, op->bytes, op->capacity, NULL, FI_ADDR_UNSPEC, op)
            : fi_trecv(rail->endpoint, op->bytes, op->capacity, NULL, FI_ADDR_UNSPEC,
                       (uint64_t)op->rank, op->is_reserved ? 0 : INT32_MAX, op);
    /* A rail posts fewer receives than the provider allows, so even -FI_EAGAIN is an error. */
    if (status < 0) {
        lull_job *job = rail->ofi->job;
        lull_job_fail(job, LULL_CAUSE_LOCAL_ERROR, job->rank, lull_ofi_errno(status));
    }
    lull_operations_append(&rail->posted, op);
}

void lull_rail_close(void *arg)
{
    struct lull_rail *rail = arg;
    struct lull_ofi *ofi = rail->ofi;
    lull_ofi_lock(ofi);
    bool leaks = lull_ofi_prepare_to_leak(rail);
    close_objects(rail, !leaks);
    ofi->released_rails++;
    /* A leaked verbs endpoint may still use the buffers of its operations. */
    if (leaks && rail->is_verbs) {
        ofi->has_leaked_operations = true;
    } else {
        lull_operations_end_all(ofi, &rail->posted, ofi->shutdown_status);
    }
    lull_ofi_unlock(ofi);
}
