/*
 * Closing a rail. Two providers can crash as they close an endpoint, so theirs stay open until the
 * process exits, and are never polled again:
 *
 *   tcp;ofi_rxm     Before libfabric 1.18 it cancels twice a read whose answer is half received.
 *                   A job that has quiesced has no such read.
 *   verbs;ofi_rxm   It frees a connection, then handles the receives that had completed on it, and
 *                   posts each again on the freed connection. Its own credits can come at any time,
 *                   so no draining prevents that.
 *
 * Why an open endpoint touches no memory that is reused: tcp has no thread, and moves nothing
 * unless it is polled. A verbs device does, so the parcels that it still has are never freed, and
 * nor is the transport, which holds the notes. The segment is unmapped, which leaves the device
 * with pages that are nobody else's. That leaves the user's buffers. No message borrows one on
 * verbs, and a put or a get is waited for: the devices complete or fail it with no help from the
 * other rank. If they take too long the endpoint is closed after all, since nothing else stops it.
 */
#include "job/transport/ofi/ofi.h"

#include "sys/futex.h"
#include "wait/poll.h"

#include <stdlib.h>

#define MOST_SETTLING_NS (5 * LULL_SECOND)
#define NAP_NS (200 * LULL_US)

static bool can_crash_in_closing(const struct lull_rail *rail)
{
    const struct lull_ofi *ofi = rail->ofi;
    if (rail->endpoint == NULL || !ofi->job->has_joined) {
        return false;
    }
    /* A provider of libfabric 1.N has the major version 100 + N. */
    const struct fi_fabric_attr *fabric = rail->info->fabric_attr;
    return rail->is_verbs ||
           (strcmp(fabric->prov_name, "tcp;ofi_rxm") == 0 && FI_MAJOR(fabric->prov_version) < 118 &&
            !atomic_load(&ofi->job->is_leaving));
}

static bool has_accesses(const struct lull_rail *rail)
{
    const struct lull_parcel *parcel = rail->posted.first;
    while (parcel != NULL && parcel->access == NULL) {
        parcel = parcel->next;
    }
    return parcel != NULL;
}

/* Drops one completion, and ends its parcel if that is of an access. Returns whether one came. */
static bool drop_completion(struct lull_rail *rail)
{
    /* The provider writes the entry of its own release, which can be newer than this one. */
    struct fi_cq_err_entry failures[2] = {{0}};
    struct fi_cq_data_entry entry = {0};
    ssize_t count = fi_cq_read(rail->cq, &entry, 1);
    if (count == -FI_EAVAIL) {
        count = fi_cq_readerr(rail->cq, failures, 0);
        entry.op_context = failures->op_context;
    }
    struct lull_parcel *parcel = count > 0 ? lull_rail_find(rail, entry.op_context) : NULL;
    if (parcel != NULL && parcel->access != NULL) {
        lull_parcels_remove(&rail->posted, parcel);
        lull_parcel_end(rail->ofi, parcel, rail->ofi->shut_status);
    }
    return count > 0;
}

/* Returns whether the device has let go of every put and get. */
static bool settle_accesses(struct lull_rail *rail)
{
    uint64_t deadline = lull_now() + MOST_SETTLING_NS;
    while (has_accesses(rail) && lull_now() < deadline) {
        if (!drop_completion(rail)) {
            lull_poll_descriptors(NULL, 0, lull_now() + NAP_NS);
        }
    }
    return !has_accesses(rail);
}

void lull_rail_close(void *arg)
{
    struct lull_rail *rail = arg;
    struct lull_ofi *ofi = rail->ofi;
    /* Each of these starts with its fid. */
    void *objects[] = {rail->regions[LULL_REGION_SEGMENT],
                       rail->regions[LULL_REGION_CONTROL],
                       rail->endpoint,
                       rail->cq,
                       rail->av,
                       rail->domain,
                       rail->fabric};
    lull_ofi_lock(ofi);
    bool stays_open = can_crash_in_closing(rail) && (!rail->is_verbs || settle_accesses(rail));
    size_t count = stays_open ? LULL_REGIONS : sizeof objects / sizeof *objects;
    for (size_t index = 0; index < count; index++) {
        if (objects[index] != NULL) {
            fi_close(objects[index]);
        }
    }
    ofi->has_open_rails |= stays_open;
    ofi->released_rails++;
    if (!stays_open || !rail->is_verbs) {
        lull_parcels_end(ofi, &rail->posted, ofi->shut_status);
    }
    lull_ofi_unlock(ofi);
}

void lull_ofi_free(struct lull_ofi *ofi)
{
    /* Through this a leak checker finds what the open rails hold. Nothing else reads it. */
    static struct lull_ofi *_Atomic kept;
    if (ofi->has_open_rails) {
        ofi->next_kept = atomic_exchange_explicit(&kept, ofi, memory_order_relaxed);
    } else {
        free(ofi);
    }
}
