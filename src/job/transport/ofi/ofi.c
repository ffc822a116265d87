#include "job/transport/ofi/ofi.h"

#include "clock/clock.h"
#include "engine/private.h"
#include "job/bootstrap/paths.h"
#include "job/transport/receive.h"
#include "sys/memory.h"
#include "wait/callback.h"

/* With several rails a larger message goes in parts of this size, which take turns on them. */
#define STRIPE_BYTES ((size_t)256 << 10)

struct lull_remote *lull_ofi_remote(struct lull_ofi *ofi, int rank)
{
    if (LULL_UNLIKELY(ofi->shut_status != 0)) {
        return NULL;
    }
    if (LULL_LIKELY(ofi->remotes[rank] != NULL)) {
        return ofi->remotes[rank];
    }
    lull_job *job = ofi->job;
    struct lull_path paths[LULL_MAX_PATHS];
    int count = lull_directory_paths(&job->directory, job->rank, rank, paths);
    struct lull_remote *remote = calloc(1, sizeof *remote + (size_t)count * sizeof *remote->routes);
    int error = remote == NULL ? ENOMEM : 0;
    for (int path = 0; error == 0 && path < count; path++) {
        struct lull_route *route = &remote->routes[path];
        route->rail = &ofi->rails[paths[path].own];
        route->other = lull_directory_rail(&job->directory, rank, paths[path].other);
        int inserted =
            fi_av_insert(route->rail->av, route->other->address, 1, &route->address, 0, NULL);
        error = inserted == 1 ? 0 : lull_ofi_errno(inserted);
    }
    if (error != 0) {
        free(remote);
        lull_job_fail(job, LULL_CAUSE_LOCAL_ERROR, job->rank, error);
        return NULL;
    }
    remote->rank = rank;
    remote->route_count = count;
    ofi->remotes[rank] = remote;
    return remote;
}

static bool has_work(void *arg)
{
    const struct lull_ofi *ofi = arg;
    return atomic_load_explicit(&ofi->has_work, memory_order_relaxed);
}

/* Nothing signals that the provider has room again, or has connected. */
static int arm(void *arg)
{
    return has_work(arg) ? -EAGAIN : 0;
}

static int start(struct lull_transport *transport)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_job *job = ofi->job;
    ofi->has_uneven_host = lull_directory_has_uneven_node(&job->directory);
    int result = lull_devices_check_names(&job->directory);
    for (int rank = 0; result == 0 && rank < job->size; rank++) {
        struct lull_path paths[LULL_MAX_PATHS];
        if (!lull_job_is_local(job, rank) &&
            lull_directory_paths(&job->directory, job->rank, rank, paths) == 0) {
            result = lull_set_error(-ENETUNREACH,
                                    "no rail of rank %d, whose first is %s, leads to rank %d; see "
                                    "LULL_RAILS and FI_PROVIDER",
                                    job->rank, job->rails[0].name, rank);
        }
    }
    for (int rail = 0; result == 0 && rail < ofi->devices.count; rail++) {
        result = lull_rail_start(&ofi->rails[rail]);
    }
    /* It comes after the rails, so that the pass that receives a packet also handles it. */
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job network",
                                         .arg = ofi,
                                         .poll = lull_ofi_deliver,
                                         .pending = has_work,
                                         .arm = arm,
                                         .flags = LULL_SOURCE_NOTIFIED | LULL_SOURCE_REMOTE};
    return result < 0 ? result : lull_source_add(job->engine, &options, NULL);
}

static void empty_remote(struct lull_ofi *ofi, struct lull_remote *remote, int status)
{
    if (remote->batch != NULL) {
        lull_parcel_end(ofi, remote->batch, status);
        remote->batch = NULL;
    }
    lull_parcels_end(ofi, &remote->stalled, status);
    lull_parcels_end(ofi, &remote->atomics, status);
    lull_parcels_end(ofi, &remote->early, status);
}

static bool has_released_rails(void *arg)
{
    struct lull_ofi *ofi = arg;
    lull_ofi_lock(ofi);
    bool has_all = ofi->released_rails == LULL_MAX_RAILS;
    lull_ofi_unlock(ofi);
    return has_all;
}

static void shut(struct lull_transport *transport, int status)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    bool is_first = ofi->shut_status == 0;
    if (is_first) {
        ofi->shut_status = status;
        ofi->busy = NULL;
        ofi->unconfirmed = NULL;
        lull_parcels_end(ofi, &ofi->inbox, status);
    }
    for (int rank = 0; is_first && ofi->remotes != NULL && rank < ofi->job->size; rank++) {
        if (ofi->remotes[rank] != NULL) {
            empty_remote(ofi, ofi->remotes[rank], status);
        }
    }
    lull_ofi_unlock(ofi);
    for (int index = 0; is_first && index < LULL_MAX_RAILS; index++) {
        struct lull_rail *rail = &ofi->rails[index];
        if (rail->source != NULL) {
            lull_source_remove(rail->source);
        } else {
            lull_rail_close(rail);
        }
    }
    /* A rail that a callback has removed is released by the last thread to use it. */
    if (!lull_in_callback()) {
        lull_poll_until(has_released_rails, ofi, LULL_FOREVER);
    }
}

static void destroy(struct lull_transport *transport)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    for (int rank = 0; ofi->remotes != NULL && rank < ofi->job->size; rank++) {
        free(ofi->remotes[rank]);
    }
    for (struct lull_parcel *spare = NULL; (spare = lull_parcels_take(&ofi->spares)) != NULL;) {
        free(spare);
    }
    if (ofi->devices.offers != NULL) {
        lull_fabric_calls.freeinfo(ofi->devices.offers);
    }
    lull_reassembly_free_all(ofi->transfers);
    free(ofi->remotes);
    lull_ofi_free(ofi);
}

/* The receiver may keep the credit for less than a quarter of the window for good. */
static bool has_room(struct lull_transport *transport, int rank, size_t size)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    size_t bytes =
        lull_record_bytes(size, LULL_PACKET_FRAGMENT) +
        (size - 1) / transport->fragment_size * lull_record_bytes(0, LULL_PACKET_FRAGMENT);
    lull_ofi_lock(ofi);
    const struct lull_remote *remote = ofi->remotes[rank];
    uint32_t taken = remote != NULL ? remote->charged - remote->credited : 0;
    lull_ofi_unlock(ofi);
    return taken < ofi->window / 4 || taken + bytes <= ofi->window;
}

/* Credit comes unasked, and is an event. */
static void request_room(struct lull_transport *transport, int rank)
{
    (void)transport;
    (void)rank;
}

static int cpu_of(struct lull_transport *transport, int rank)
{
    (void)transport;
    (void)rank;
    return -1;
}

/* Only a poll can tell, and the provider needs one now and then in any case. */
static bool may_have_input(struct lull_transport *transport)
{
    (void)transport;
    return true;
}

static int open_rails(struct lull_ofi *ofi, struct lull_peer_info *info)
{
    int result = lull_devices_choose(&ofi->devices);
    bool borrows = true;
    info->header.accepts_control_writes = true;
    for (int rail = 0; result == 0 && rail < ofi->devices.count; rail++) {
        const struct lull_device *device = &ofi->devices.chosen[rail];
        result = lull_rail_open(&ofi->rails[rail], device, &info->rails[rail]);
        /* A write wakes its target only if it carries data for the completion queue. */
        info->header.accepts_control_writes &= device->info->domain_attr->cq_data_size > 0;
        /* On verbs only the receiver, or a close, could end a loan: see close.c. */
        borrows &=
            device->info->tx_attr->iov_limit >= LULL_BORROWING_PIECES && !ofi->rails[rail].is_verbs;
        info->header.rail_count++;
    }
    size_t most = ofi->devices.count > 1 ? STRIPE_BYTES : LULL_LARGEST_PACKET;
    ofi->transport.min_zero_copy_size = borrows ? LULL_LARGEST_ALLOCATION : 0;
    ofi->transport.max_packet_size = lull_min(ofi->window / 2, most);
    ofi->transport.fragment_size = lull_min(ofi->window / 4, most);
    return result;
}

extern const struct lull_transport_ops lull_ofi_transport;

static int open_ofi(lull_job *job, struct lull_peer_info *info, void *memory,
                    struct lull_transport **out)
{
    (void)memory;
    int result = lull_fabric_load();
    if (result < 0) {
        return result;
    }
    struct lull_ofi *ofi = lull_allocate_lines(sizeof *ofi);
    if (ofi == NULL) {
        return lull_fail_memory();
    }
    ofi->transport.ops = &lull_ofi_transport;
    ofi->job = job;
    ofi->rules = (struct lull_wire_rules){.token = info->header.token,
                                          .ranks = job->size,
                                          .segment_size = info->header.segment_size,
                                          .handlers = job->handlers,
                                          .handler_count = job->handler_count};
    ofi->window = (uint32_t)info->header.queue_size;
    ofi->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (int rail = 0; rail < LULL_MAX_RAILS; rail++) {
        ofi->rails[rail] = (struct lull_rail){.ofi = ofi, .view = &job->rails[rail]};
    }
    *out = &ofi->transport;
    ofi->remotes = calloc((size_t)job->size, sizeof(struct lull_remote *));
    return ofi->remotes != NULL ? open_rails(ofi, info) : lull_fail_memory();
}

const struct lull_transport_ops lull_ofi_transport = {
    .name = "ofi",
    .is_network = true,
    .open = open_ofi,
    .destroy = destroy,
    .push = lull_ofi_push,
    .has_room = has_room,
    .request_room = request_room,
    .cpu_of = cpu_of,
    .may_have_input = may_have_input,
    .start = start,
    .access = lull_ofi_access,
    .send_control = lull_ofi_tell,
    .flush = lull_ofi_see_off,
    .shutdown = shut,
};
