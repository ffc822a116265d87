/*
 * The libfabric transport: its table of operations, and how it is opened, started and shut down.
 *
 * Each rail is a reliable, unconnected endpoint whose completion queue is a source of the job's
 * engine. One more source runs the handlers, and retries operations that the provider had no room
 * for. Every libfabric message is a frame (wire.h), and a frame can hold several packets.
 *
 * Packets arrive exactly once and in order. The provider is reliable, the frames of packets from
 * one rank to another are numbered, and the receiver holds back a frame that has overtaken another
 * on a faster rail.
 *
 * Memory is bounded, and no sender is blocked for ever. A rank may have at most one window of
 * unhandled records at each peer. The receiver returns credit in every frame that it sends, and in
 * a frame of its own once a quarter of the window is unreported. No record is much larger than half
 * the window, so the next record always fits eventually. All other kinds of frame are acted on as
 * they arrive, so they need no credit and never wait behind a handler.
 */
#include "engine/private.h"
#include "job/bootstrap/paths.h"
#include "job/transport/ofi/access.h"
#include "job/transport/ofi/post.h"
#include "job/transport/ofi/rail.h"
#include "job/transport/ofi/receive.h"
#include "job/transport/ofi/send.h"
#include "job/transport/ofi/starvation.h"
#include "job/transport/ofi/warning.h"
#include "job/transport/ofi/workarounds.h"
#include "job/transport/ofi/writers.h"
#include "job/transport/receive.h"
#include "sys/memory.h"
#include "wait/callback.h"

/* With several rails, a larger message is sent in fragments of this size, spread over the rails. */
#define STRIPE_BYTES ((size_t)256 << 10)

enum {
    /* The receive buffers of a rail. A frame that finds none free waits in the provider. */
    SMALL_RECEIVES = 32,
    LARGE_RECEIVES = 4
};

struct opening {
    struct lull_ofi *ofi;
    struct lull_peer_info *info;
};

static int open_rail(const struct lull_device *device, int index, void *arg)
{
    const struct opening *opening = arg;
    return lull_rail_open(&opening->ofi->rails[index], device, &opening->info->rails[index]);
}

static void report_devices(const struct lull_ofi *ofi, const struct lull_devices *devices,
                           const struct lull_survey *survey)
{
    for (int index = 0; index < devices->count; index++) {
        const struct lull_device *device = &devices->all[index];
        const struct lull_device_report report = {
            .provider = lull_device_provider(device),
            .name = lull_device_name(device),
            .interface = device->interface,
            .left_out = device->left_out,
            .can_sleep = device->rail >= 0 &&
                         lull_ofi_find_descriptor(ofi->rails[device->rail].cq, &(int){0})};
        survey->report(&report, survey->arg);
    }
}

static int open_rails(struct lull_ofi *ofi, struct lull_peer_info *info,
                      const struct lull_survey *survey)
{
    struct lull_devices devices = {.open = open_rail, .arg = &(struct opening){ofi, info}};
    int result = lull_devices_open(&devices);
    ofi->offers = devices.offers;
    info->header.rail_count = devices.rail_count;
    if (result == 0) {
        lull_warn_of_unused_card(&devices, ofi->job->network_warning);
    }
    if (survey != NULL) {
        report_devices(ofi, &devices, survey);
    }
    free(devices.all);
    bool has_zero_copy = true;
    for (const struct lull_rail *rail = ofi->rails; rail != ofi->rails + devices.rail_count;
         rail++) {
        /*
         * On verbs, only the receiver or closing the endpoint could end a zero-copy send of a job
         * that has failed, and that endpoint must not be closed (workarounds.h).
         */
        has_zero_copy &= rail->info->tx_attr->iov_limit >= LULL_ZERO_COPY_IOVECS && !rail->is_verbs;
    }
    size_t limit = devices.rail_count > 1 ? STRIPE_BYTES : LULL_OFI_MAX_PACKET_BYTES;
    ofi->transport.min_zero_copy_size = has_zero_copy ? LULL_OFI_MAX_MALLOC_BYTES : 0;
    ofi->transport.max_packet_size = lull_min(ofi->window / 2, limit);
    ofi->transport.fragment_size = lull_min(ofi->window / 4, limit);
    return result;
}

extern const struct lull_transport_ops lull_ofi_transport;

/* `survey` may be NULL. */
static int create(lull_job *job, struct lull_peer_info *info, const struct lull_survey *survey,
                  struct lull_transport **out)
{
    int result = lull_libfabric_load();
    if (result < 0) {
        return result;
    }
    struct lull_ofi *ofi = lull_allocate_lines(sizeof *ofi);
    if (ofi == NULL) {
        return lull_fail_memory();
    }
    ofi->transport.ops = &lull_ofi_transport;
    ofi->job = job;
    ofi->limits = (struct lull_wire_limits){.token = info->header.token,
                                            .ranks = job->size,
                                            .segment_size = info->header.segment_size,
                                            .handlers = job->handlers};
    ofi->window = (uint32_t)info->header.queue_size;
    ofi->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (int rail = 0; rail < LULL_MAX_RAILS; rail++) {
        ofi->rails[rail] = (struct lull_rail){.ofi = ofi, .stats = &job->rails[rail]};
    }
    *out = &ofi->transport;
    ofi->peers = calloc((size_t)job->size, sizeof(struct lull_ofi_peer *));
    return ofi->peers != NULL ? open_rails(ofi, info, survey) : lull_fail_memory();
}

static int open_transport(lull_job *job, struct lull_peer_info *info, void *memory,
                          struct lull_transport **out)
{
    (void)memory;
    return create(job, info, NULL, out);
}

/* Posts the rail's receive buffers and adds its source. Releasing the source closes the rail. */
static int start_rail(struct lull_ofi *ofi, struct lull_rail *rail)
{
    lull_ofi_lock(ofi);
    for (int index = 0; index < SMALL_RECEIVES + LARGE_RECEIVES; index++) {
        size_t size = index < SMALL_RECEIVES ? LULL_SMALL_FRAME_BYTES : LULL_LARGE_FRAME_BYTES;
        struct lull_operation *op = lull_operation_create(ofi, LULL_OPERATION_RECEIVE, size);
        if (op != NULL) {
            lull_rail_post_receive(rail, op);
        }
    }
    lull_ofi_unlock(ofi);
    const lull_ofi_options options = {.size = sizeof options,
                                      .name = rail->stats->name,
                                      .arg = rail,
                                      .complete = lull_rail_complete,
                                      .failed = lull_rail_failed,
                                      .release = lull_rail_close,
                                      .batch = LULL_OFI_COMPLETION_BATCH,
                                      .fabric = rail->fabric,
                                      .info = rail->info};
    int result = lull_job_status(ofi->job, NULL);
    return result < 0 ? result
                      : lull_ofi_source_add(ofi->job->engine, rail->cq, &options,
                                            lull_libfabric.strerror, &rail->source);
}

static bool has_work(void *arg)
{
    const struct lull_ofi *ofi = arg;
    return atomic_load_explicit(&ofi->has_work, memory_order_relaxed);
}

/* No event signals that the provider has room again or has connected, so a retry forbids sleep. */
static int arm(void *arg)
{
    return has_work(arg) ? -EAGAIN : 0;
}

static int start(struct lull_transport *transport)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_job *job = ofi->job;
    ofi->has_uneven_node = lull_directory_has_uneven_node(&job->directory);
    int result = lull_devices_check_names(&job->directory);
    if (result == 0) {
        result = lull_ofi_starvation_start(ofi);
    }
    if (result == 0) {
        result = lull_ofi_writers_start(ofi);
    }
    for (int rank = 0; result == 0 && rank < job->size; rank++) {
        struct lull_path paths[LULL_MAX_PATHS];
        if (!lull_job_is_local(job, rank) &&
            lull_directory_paths(&job->directory, job->rank, rank, paths) == 0) {
            result = lull_set_error(-ENETUNREACH,
                                    "no rail of rank %d, whose first is %s, leads to rank %d; see "
                                    "`lull info` on both hosts",
                                    job->rank, job->rails[0].name, rank);
        }
    }
    for (int rail = 0; result == 0 && rail < job->directory.peers[job->rank].rail_count; rail++) {
        result = start_rail(ofi, &ofi->rails[rail]);
    }
    /* This source is added after the rails', so the pass that receives a packet also handles it. */
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job network",
                                         .arg = ofi,
                                         .poll = lull_ofi_deliver,
                                         .pending = has_work,
                                         .arm = arm,
                                         .flags = LULL_SOURCE_NOTIFIED | LULL_SOURCE_REMOTE};
    return result < 0 ? result : lull_source_add(job->engine, &options, NULL);
}

/* Ends all of a peer's operations that the provider does not hold. */
static void cancel_peer(struct lull_ofi *ofi, struct lull_ofi_peer *peer, int status)
{
    if (peer->batch != NULL) {
        lull_operation_end(ofi, peer->batch, status);
        peer->batch = NULL;
    }
    lull_operations_end_all(ofi, &peer->send_queue, status);
    lull_operations_end_all(ofi, &peer->atomics, status);
    lull_operations_end_all(ofi, &peer->out_of_order, status);
}

static bool all_rails_are_released(void *arg)
{
    struct lull_ofi *ofi = arg;
    lull_ofi_lock(ofi);
    bool result = ofi->released_rails == LULL_MAX_RAILS;
    lull_ofi_unlock(ofi);
    return result;
}

static void shut_down(struct lull_transport *transport, int status)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    bool is_first = ofi->shutdown_status == 0;
    if (is_first) {
        ofi->shutdown_status = status;
        ofi->pending_peers = NULL;
        ofi->unconfirmed_peers = NULL;
        lull_operations_end_all(ofi, &ofi->delivery_queue, status);
    }
    for (int rank = 0; is_first && ofi->peers != NULL && rank < ofi->job->size; rank++) {
        if (ofi->peers[rank] != NULL) {
            cancel_peer(ofi, ofi->peers[rank], status);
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
    /* If a callback removed the sources, the last thread that is using each one releases it. */
    if (!lull_in_callback()) {
        lull_poll_until(all_rails_are_released, ofi, LULL_FOREVER);
    }
}

static void destroy(struct lull_transport *transport)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    for (int rank = 0; ofi->peers != NULL && rank < ofi->job->size; rank++) {
        free(ofi->peers[rank]);
    }
    while (ofi->pool.first != NULL) {
        free(lull_operations_pop(&ofi->pool));
    }
    if (ofi->offers != NULL) {
        lull_libfabric.freeinfo(ofi->offers);
    }
    lull_reassembly_free_all(ofi->reassemblies);
    free(ofi->peers);
    if (ofi->has_leaked_operations) {
        lull_ofi_leak(ofi);
    } else {
        free(ofi);
    }
}

/* Opens the transport for a job that exists only for this purpose. */
static int survey_devices(struct lull_survey *survey)
{
    lull_job *job = lull_allocate_lines(sizeof *job);
    if (job == NULL) {
        return lull_fail_memory();
    }
    job->size = 1;
    int result = create(job, &(struct lull_peer_info){0}, survey, &job->network);
    memcpy(survey->warning, job->network_warning, sizeof survey->warning);
    if (job->network != NULL) {
        shut_down(job->network, -ECANCELED);
        destroy(job->network);
    }
    free(job);
    return result;
}

/* Waiting is pointless below a quarter of the window, which the receiver may never report. */
static bool has_room(struct lull_transport *transport, int rank, size_t size)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    size_t later_fragments = (size - 1) / transport->fragment_size;
    size_t bytes = lull_record_bytes(size, LULL_PACKET_FRAGMENT) +
                   later_fragments * lull_record_bytes(0, LULL_PACKET_FRAGMENT);
    lull_ofi_lock(ofi);
    const struct lull_ofi_peer *peer = ofi->peers[rank];
    uint32_t used = peer != NULL ? peer->bytes_sent - peer->bytes_credited : 0;
    lull_ofi_unlock(ofi);
    return used < ofi->window / 4 || used + bytes <= ofi->window;
}

/*
 * There is no `request_room`, because the receiver returns credit by itself and that frame wakes
 * the engine. There is no `may_have_input`, because only a poll can find out, and the provider
 * needs to be polled periodically in any case.
 */
const struct lull_transport_ops lull_ofi_transport = {.name = "ofi",
                                                      .is_network = true,
                                                      .open = open_transport,
                                                      .destroy = destroy,
                                                      .push = lull_ofi_push,
                                                      .has_room = has_room,
                                                      .survey = survey_devices,
                                                      .start = start,
                                                      .access = lull_ofi_access,
                                                      .send_control = lull_ofi_send_control,
                                                      .flush = lull_ofi_flush,
                                                      .shutdown = shut_down};
