#include "job/transport/ofi/ofi.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <sys/random.h>

enum {
    /* What comes while none is free waits in the provider. */
    SMALL_RECEIVES = 32,
    LARGE_RECEIVES = 4
};

static int check(const struct lull_rail *rail, const char *call, int status)
{
    return status >= 0 ? 0
                       : lull_set_error(-lull_ofi_errno(status),
                                        "%s failed on %s: %s; LULL_RAILS chooses the devices", call,
                                        rail->view->name, lull_fabric_calls.strerror(-status));
}

static int open_queue(struct lull_rail *rail)
{
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(rail->domain, &attributes, &rail->cq, NULL) == 0) {
        return 0;
    }
    /* Some providers have no descriptor. Their queues are polled at a backed-off rate. */
    attributes.wait_obj = FI_WAIT_NONE;
    return check(rail, "fi_cq_open", fi_cq_open(rail->domain, &attributes, &rail->cq, NULL));
}

static int open_endpoint(struct lull_rail *rail)
{
    struct fi_av_attr table = {.type = rail->info->domain_attr->av_type};
    table.type = table.type != FI_AV_UNSPEC ? table.type : FI_AV_TABLE;
    int result = check(rail, "fi_fabric",
                       lull_fabric_calls.fabric(rail->info->fabric_attr, &rail->fabric, NULL));
    if (result == 0) {
        result = check(rail, "fi_domain", fi_domain(rail->fabric, rail->info, &rail->domain, NULL));
    }
    if (result == 0) {
        result = check(rail, "fi_av_open", fi_av_open(rail->domain, &table, &rail->av, NULL));
    }
    if (result == 0) {
        result = open_queue(rail);
    }
    if (result == 0) {
        result = check(rail, "fi_endpoint",
                       fi_endpoint(rail->domain, rail->info, &rail->endpoint, NULL));
    }
    if (result == 0) {
        result = check(rail, "fi_ep_bind", fi_ep_bind(rail->endpoint, &rail->av->fid, 0));
    }
    if (result == 0) {
        result = check(rail, "fi_ep_bind",
                       fi_ep_bind(rail->endpoint, &rail->cq->fid, FI_TRANSMIT | FI_RECV));
    }
    return result < 0 ? result : check(rail, "fi_enable", fi_enable(rail->endpoint));
}

static int expose(struct lull_rail *rail, enum lull_region region, void *memory, size_t size,
                  struct lull_rail_info *entry)
{
    const struct fi_domain_attr *domain = rail->info->domain_attr;
    /* Where the key is lull's to choose, it is as hard to guess as the provider allows. */
    uint64_t key = 0;
    if (getrandom(&key, sizeof key, 0) < 0) {
        return lull_fail_errno("get random bytes");
    }
    if (domain->mr_key_size < sizeof key) {
        key &= (UINT64_C(1) << 8 * domain->mr_key_size) - 1;
    }
    key = key / 4 * LULL_REGIONS + region;
    struct fid_mr **mr = &rail->regions[region];
    int result = check(rail, "registering memory (see `ulimit -l`)",
                       fi_mr_reg(rail->domain, memory, size, FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
                                 key, 0, mr, NULL));
    if (result == 0 && (domain->mr_mode & FI_MR_ENDPOINT) != 0) {
        result = check(rail, "fi_mr_bind", fi_mr_bind(*mr, &rail->endpoint->fid, 0));
        result = result < 0 ? result : check(rail, "fi_mr_enable", fi_mr_enable(*mr));
    }
    if (result == 0) {
        entry->regions[region].base =
            (domain->mr_mode & FI_MR_VIRT_ADDR) != 0 ? (uintptr_t)memory : 0;
        entry->regions[region].key = fi_mr_key(*mr);
    }
    return result;
}

int lull_rail_open(struct lull_rail *rail, const struct lull_device *device,
                   struct lull_rail_info *entry)
{
    struct lull_ofi *ofi = rail->ofi;
    rail->info = device->info;
    rail->is_verbs = strcmp(rail->info->fabric_attr->prov_name, "verbs;ofi_rxm") == 0;
    *entry = device->entry;
    (void)snprintf(rail->view->name, sizeof rail->view->name, "%s (%s)",
                   rail->info->domain_attr->name, rail->info->fabric_attr->prov_name);
    if (rail->info->ep_attr->max_msg_size < LULL_LARGE_FRAME) {
        return check(rail, "sending a mebibyte", -FI_EMSGSIZE);
    }
    size_t length = sizeof entry->address;
    int result = open_endpoint(rail);
    if (result == 0) {
        result =
            check(rail, "fi_getname", fi_getname(&rail->endpoint->fid, entry->address, &length));
    }
    if (result == 0) {
        result = expose(rail, LULL_REGION_CONTROL, ofi->notes, sizeof ofi->notes, entry);
    }
    if (result == 0 && ofi->rules.segment_size > 0) {
        result = expose(rail, LULL_REGION_SEGMENT, lull_job_segment(ofi->job),
                        ofi->rules.segment_size, entry);
    }
    return result;
}

void lull_rail_receive(struct lull_rail *rail, struct lull_parcel *parcel)
{
    struct fid_ep *endpoint = rail->endpoint;
    ssize_t status =
        parcel->capacity == LULL_SMALL_FRAME
            ? fi_recv(endpoint, parcel->bytes, parcel->capacity, NULL, FI_ADDR_UNSPEC, parcel)
            : fi_trecv(endpoint, parcel->bytes, parcel->capacity, NULL, FI_ADDR_UNSPEC, 0, 0,
                       parcel);
    /* Far fewer are posted than any provider takes, so not even -FI_EAGAIN is expected. */
    if (status < 0) {
        lull_job_fail(rail->ofi->job, LULL_CAUSE_LOCAL_ERROR, rail->ofi->job->rank,
                      lull_ofi_errno(status));
    }
    lull_parcels_append(&rail->posted, parcel);
}

int lull_rail_start(struct lull_rail *rail)
{
    struct lull_ofi *ofi = rail->ofi;
    lull_ofi_lock(ofi);
    for (int index = 0; index < SMALL_RECEIVES + LARGE_RECEIVES; index++) {
        struct lull_parcel *parcel = lull_parcel_create(
            ofi, LULL_PARCEL_RECEIVE, index < SMALL_RECEIVES ? LULL_SMALL_FRAME : LULL_LARGE_FRAME);
        if (parcel != NULL) {
            lull_rail_receive(rail, parcel);
        }
    }
    lull_ofi_unlock(ofi);
    /*
     * Each read of the queue has rxm take in up to 32 frames. With a smaller batch the rest would
     * pile up there, at 16 KiB each however small they are.
     */
    const lull_ofi_options options = {.size = sizeof options,
                                      .name = rail->view->name,
                                      .arg = rail,
                                      .complete = lull_rail_complete,
                                      .failed = lull_rail_failed,
                                      .release = lull_rail_close,
                                      .batch = LULL_MAX_BATCH,
                                      .fabric = rail->fabric,
                                      .info = rail->info};
    int result = lull_job_status(ofi->job, NULL);
    return result < 0 ? result
                      : lull_ofi_source_add(ofi->job->engine, rail->cq, &options,
                                            lull_fabric_calls.strerror, &rail->source);
}
