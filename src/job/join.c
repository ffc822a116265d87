/*
 * Joining and leaving a job. To join, each rank does the following.
 *
 *   1. It meets the other ranks of its node, and maps their queues and segments.
 *   2. If there are other nodes, it opens the network transport, publishes its peer info through
 *      the launcher, and stores its share of all ranks' peer info in the node's directory.
 *   3. It connects its liveness sockets, and waits until every rank has done so.
 *
 * A rank that fails in step 1, or in opening the network, still publishes peer info, which holds
 * its error. The other nodes then fail with the same message instead of waiting for that rank.
 */
#include "job/join.h"

#include "init/init.h"
#include "job/bootstrap/startup.h"
#include "job/collectives/quiesce.h"
#include "job/failure/failure.h"
#include "job/failure/listener.h"
#include "job/failure/monitor.h"
#include "job/messaging/backlog.h"
#include "job/messaging/partial.h"
#include "job/rma/segment.h"
#include "job/rma/watch.h"
#include "job/transports.h"
#include "node/rendezvous.h"
#include "sys/memory.h"
#include "sys/settings.h"
#include "wait/callback.h"

#include <stdio.h>
#include <sys/random.h>
#include <sys/utsname.h>

struct join {
    lull_job *job;
    lull_job_options options;
    struct lull_peer_info info;
    bool is_own_node; /* LULL_TRANSPORT names a network transport, so each rank is a node */
    bool has_other_nodes;
    uint64_t deadline;
};

/* A process's n-th join meets the n-th join of the other ranks. */
static atomic_uint completed_joins;

/* Replaces a size of 0 with the setting's value, and checks any other against its range. */
static int resolve_size(size_t *size, enum lull_setting_id id, const char *field)
{
    const struct lull_setting *setting = lull_setting_describe(id);
    if (*size == 0) {
        *size = (size_t)lull_setting_value(id);
    } else if (*size < setting->min || *size > setting->max) {
        return lull_set_error(-EINVAL, "%s is %zu, but takes %s", field, *size, setting->accepted);
    }
    return 0;
}

/* Checks the caller's options, and copies them to `options` with the defaults filled in. */
static int resolve_options(lull_job_options *options, const lull_job_options *given)
{
    int result = lull_options_copy(options, sizeof *options, given, "lull_job_options");
    if (result < 0) {
        return result;
    }
    if (options->handler_count > LULL_MAX_HANDLERS) {
        return lull_set_error(-EINVAL, "handler_count is %zu, and the limit is %u",
                              options->handler_count, LULL_MAX_HANDLERS);
    }
    if (options->handler_count > 0 && options->handlers == NULL) {
        return lull_fail(-EINVAL, "the job has a handler_count and no handlers");
    }
    if (options->segment_size > LULL_MAX_SEGMENT_SIZE) {
        return lull_set_error(-EINVAL, "segment_size is %zu, and the limit is 1 TiB",
                              options->segment_size);
    }
    const struct lull_setting *silence = lull_setting_describe(LULL_SETTING_SILENCE_TIMEOUT);
    if (options->silence_ns == 0) {
        options->silence_ns = lull_setting_value(LULL_SETTING_SILENCE_TIMEOUT);
    } else if (options->silence_ns == LULL_FOREVER) {
        options->silence_ns = 0;
    } else if (options->silence_ns < silence->min || options->silence_ns > silence->max) {
        return lull_set_error(-EINVAL, "silence_ns is %llu ns, but takes %s",
                              (unsigned long long)options->silence_ns, silence->accepted);
    }
    result = resolve_size(&options->queue_size, LULL_SETTING_QUEUE_SIZE, "queue_size");
    if (result < 0) {
        return result;
    }
    /* Rounds up to a power of two, by adding the lowest set bit until only one bit is left. */
    while ((options->queue_size & (options->queue_size - 1)) != 0) {
        options->queue_size += options->queue_size & -options->queue_size;
    }
    return resolve_size(&options->backlog_size, LULL_SETTING_BACKLOG_SIZE, "backlog_size");
}

/* Fills in the rank's peer info, and copies the handlers into the job. */
static int describe_rank(struct join *join)
{
    lull_job *job = join->job;
    const lull_job_options *options = &join->options;
    struct lull_peer_info *info = &join->info;
    info->header = (struct lull_peer_header){
        .version = LULL_WIRE_VERSION,
        .leader = join->is_own_node ? job->rank : job->placement.local_ranks[0],
        .host_leader = job->placement.local_ranks[0],
        .queue_size = options->queue_size,
        .segment_size = options->segment_size,
        .handler_count = (uint32_t)options->handler_count,
    };
    struct utsname host = {0};
    uname(&host);
    memcpy(info->header.host_name, host.nodename, sizeof info->header.host_name);
    if (join->has_other_nodes && getrandom(&info->header.token, sizeof info->header.token, 0) < 0) {
        return lull_fail_errno("get random bytes");
    }
    job->handlers = calloc(LULL_HANDLER_SLOTS, sizeof *job->handlers);
    if (job->handlers == NULL) {
        return lull_fail_memory();
    }
    for (unsigned index = 0; index < options->handler_count; index++) {
        lull_job_set_handler(job, index, options->handlers[index], options->arg);
        info->handlers[index / 64] |= (uint64_t)(options->handlers[index] != NULL) << index % 64;
    }
    return 0;
}

static int join_node(struct join *join)
{
    lull_job *job = join->job;
    const struct lull_placement *placement = &job->placement;
    const struct lull_transport_ops *transport = lull_transport_select(false);
    size_t queue_size = join->options.queue_size;
    int members = join->is_own_node ? 1 : placement->local_count;
    /* The shared area holds the directory, the collectives' state and the transport's queues. */
    size_t collectives_offset = lull_directory_bytes(job->size);
    size_t transport_offset =
        collectives_offset + lull_round_to_pages(lull_intra_node_shared_bytes(members));
    const struct lull_rendezvous rendezvous = {
        .name = placement->name,
        .group = lull_setting_text(LULL_SETTING_JOB),
        .self = join->is_own_node ? 0 : placement->local_index,
        .count = members,
        .ranks = join->is_own_node ? &job->rank : placement->local_ranks,
        .area_bytes = transport_offset + transport->shared_bytes(members, queue_size),
        .version = LULL_WIRE_VERSION,
        .parameter = queue_size,
        .parameter_name = "queue size",
    };
    int result = lull_rendezvous_begin(&job->node, &rendezvous, join->deadline);
    if (result < 0) {
        return result;
    }
    char *area = job->node.area;
    lull_directory_init(&job->directory, area, job->size);
    result = lull_collectives_open(job, area + collectives_offset);
    if (result == 0) {
        result = transport->open(job, &join->info, area + transport_offset, &job->local);
    }
    if (result == 0) {
        result = lull_backlog_open(job, join->options.backlog_size);
    }
    if (result == 0) {
        result = lull_partials_open(job, join->options.backlog_size);
    }
    if (result == 0 && members > 1) {
        result = lull_liveness_listen_on_node(job, &join->info);
    }
    lull_directory_store(&job->directory, job->rank, &join->info);
    /* The barrier's system calls make each member's writes to the area visible to the others. */
    if (result == 0) {
        result = lull_rendezvous_barrier(&job->node, join->deadline);
    }
    return result < 0 ? result : lull_segments_map(job);
}

/*
 * Every member checks the peer info of every rank, so that all members fail in the same way. Each
 * stores only its own share in the directory.
 */
static int fetch_peer_info(struct join *join)
{
    lull_job *job = join->job;
    int result = 0;
    for (int rank = 0; result == 0 && rank < job->size; rank++) {
        struct lull_peer_info info = {0};
        result = job->placement.launcher->lookup(&job->placement, rank, &info);
        if (result >= 0) {
            result = lull_peer_info_check(&info, (size_t)result, rank, &join->info, job->rank);
        }
        if (result == 0 && rank % job->node.count == job->node.self) {
            lull_directory_store(&job->directory, rank, &info);
        }
    }
    return result;
}

/* `result` is the outcome of the join so far. If it is an error, the rank publishes that error. */
static int exchange_peer_info(struct join *join, int result)
{
    lull_job *job = join->job;
    struct lull_peer_info *info = &join->info;
    if (result == 0) {
        result = lull_network_open(job, info);
    }
    if (result == 0) {
        result = lull_liveness_listen_on_rails(job, info);
    }
    if (result < 0) {
        info->header.error = result;
        (void)snprintf(info->error_message, sizeof info->error_message, "%s", lull_last_error());
    }
    int published = job->placement.launcher->publish(&job->placement, info, join->deadline);
    if (result < 0) {
        return lull_set_error(result, "%s", info->error_message);
    }
    return published < 0 ? published : fetch_peer_info(join);
}

static int connect_ranks(struct join *join)
{
    lull_job *job = join->job;
    int result = lull_directory_index(&job->directory);
    if (result == 0 && join->has_other_nodes) {
        result = job->network->ops->start(job->network);
    }
    if (result == 0 && join->has_other_nodes) {
        result = lull_collectives_connect(job);
    }
    if (result == 0) {
        result = lull_liveness_connect(job, join->options.silence_ns, join->deadline);
    }
    return result < 0 ? result : lull_rendezvous_finish(&job->node, join->deadline);
}

static void on_rank_death(void *job, int rank)
{
    lull_job_fail(job, LULL_CAUSE_LAUNCHER, rank, 0);
}

/*
 * The last barrier of the join, across all nodes. A rank whose `result` is an error takes part too,
 * so that the other nodes do not wait for it. They learn of its failure from a liveness socket.
 */
static int confirm_join(struct join *join, int result)
{
    lull_job *job = join->job;
    char message[LULL_ERROR_BYTES];
    (void)snprintf(message, sizeof message, "%s", lull_last_error());
    if (result < 0) {
        lull_node_disconnect(&job->node);
    } else {
        job->placement.on_death = on_rank_death;
        job->placement.arg = job;
    }
    int confirmed = job->placement.launcher->confirm(&job->placement, join->deadline);
    return result < 0 ? lull_set_error(result, "%s", message) : confirmed;
}

/* Finds the handlers that the inline send may use, and the first index that no rank uses. */
static void index_handlers(lull_job *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        job->first_added_handler =
            (unsigned)lull_max(job->first_added_handler, job->directory.peers[rank].handler_count);
    }
    atomic_init(&job->end_of_added_handlers, job->first_added_handler);
    for (unsigned handler = 0; handler < job->first_added_handler; handler++) {
        int member = 0;
        while (member < job->node.count &&
               lull_directory_has_handler(&job->directory, job->node.ranks[member], handler)) {
            member++;
        }
        job->all_local_ranks_handle[handler] = member == job->node.count;
    }
}

static int run_join(struct join *join)
{
    lull_job *job = join->job;
    job->placement.join_number = atomic_load(&completed_joins);
    int result = lull_startup_place(&job->placement, &join->options, join->deadline);
    if (result < 0) {
        return result;
    }
    job->rank = job->placement.rank;
    job->size = job->placement.size;
    const struct lull_transport_ops *requested = lull_transport_requested();
    join->is_own_node = requested != NULL && requested->is_network && job->size > 1;
    join->has_other_nodes = join->is_own_node || job->placement.local_count < job->size;
    result = describe_rank(join);
    if (result == 0 && requested != NULL && !requested->is_network && join->has_other_nodes) {
        result = lull_set_error(
            -EINVAL, "LULL_TRANSPORT is %s, but only %d of the job's %d ranks are on this host",
            requested->name, job->placement.local_count, job->size);
    }
    if (result == 0) {
        result = lull_engine_create(NULL, &job->engine);
    }
    if (result == 0) {
        result = join_node(join);
    }
    if (!join->has_other_nodes) {
        return result < 0 ? result : connect_ranks(join);
    }
    if (result < 0) {
        lull_node_disconnect(&job->node);
    }
    result = exchange_peer_info(join, result);
    if (result < 0) {
        return result;
    }
    /*
     * After this barrier the directory holds every member's share. An error from here on may strike
     * one node alone, so every path leads to confirm_join().
     */
    result = lull_rendezvous_barrier(&job->node, join->deadline);
    return confirm_join(join, result < 0 ? result : connect_ranks(join));
}

int lull_job_join(const lull_job_options *options, uint64_t deadline, lull_job **out)
{
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    struct join join = {.deadline = deadline};
    int result = out != NULL ? lull_init() : lull_fail(-EINVAL, "`out` is NULL");
    if (result == 0) {
        result = resolve_options(&join.options, options);
    }
    if (result != 0) {
        return result;
    }
    lull_job *job = lull_allocate_lines(sizeof *job);
    if (job == NULL) {
        return lull_fail_memory();
    }
    join.job = job;
    result = run_join(&join);
    if (result < 0) {
        lull_job_free(job);
        return result;
    }
    index_handlers(job);
    lull_watch_open(job);
    job->has_joined = true;
    /* A join that other processes of the launch have no part in must not change the numbering. */
    atomic_fetch_add(&completed_joins, job->size > 1 && join.options.allgather == NULL);
    lull_job_trace(job);
    *out = job;
    return 0;
}

void lull_job_free(lull_job *job)
{
    char message[LULL_ERROR_BYTES];
    (void)snprintf(message, sizeof message, "%s", lull_last_error());
    lull_trace_probe_remove(&job->probe);
    if (job->placement.launcher != NULL) {
        job->placement.launcher->close(&job->placement);
    }
    if (job->engine != NULL) {
        lull_progress_thread_stop(job->engine);
    }
    lull_job_shutdown_network(job, lull_job_cancel_status(job));
    lull_engine_destroy(job->engine);
    free(job->backlog);
    if (job->network != NULL) {
        lull_control_inbox_free(&job->network->control_inbox);
        job->network->ops->destroy(job->network);
    }
    if (job->local != NULL) {
        job->local->ops->destroy(job->local);
    }
    lull_partials_free(job->partials);
    lull_collectives_free(job->collectives);
    lull_listeners_free(job->listeners);
    lull_monitor_free(job->monitor);
    lull_directory_free(&job->directory);
    lull_node_close(&job->node);
    free(job->placement.local_ranks);
    free(job->segments);
    free(job->abandoned_accesses);
    free(job->handlers);
    free(job);
    lull_set_error(0, "%s", message);
}

int lull_job_leave(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_acquire(job->collectives);
    if (result < 0) {
        return result;
    }
    result = lull_collectives_leave(job, deadline);
    /* A thread that has just failed the job may not have announced the failure code yet. */
    uint64_t code = atomic_load(&job->failure_code);
    code = code != 0 ? code : lull_failure_code(LULL_CAUSE_LEFT, job->rank, 0);
    lull_liveness_announce(job, result == 0 ? 0 : code);
    lull_job_free(job);
    return result;
}
