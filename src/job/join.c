/*
 * Joining. Each rank:
 *
 *   1. meets the ranks of its host, and maps their queues and segments;
 *   2. if there are other hosts, opens its rails and publishes its card through the launcher, and
 *      fetches its share of the other hosts' cards for its host's directory;
 *   3. connects its lifelines, and waits until every rank has.
 *
 * A rank that fails in the first step or with its rails still publishes its peer info, which says
 * why, so that the other hosts fail with the same sentence and do not wait for it.
 */
#include "job/job.h"

#include "init/init.h"
#include "job/transport/shm/shm.h"
#include "node/rendezvous.h"
#include "sys/memory.h"
#include "sys/settings.h"
#include "wait/callback.h"

#include <stdio.h>
#include <sys/random.h>

/* In the order of LULL_TRANSPORT's choices. */
enum transport {
    TRANSPORT_AUTO,
    TRANSPORT_SHM,
    TRANSPORT_OFI
};

struct joining {
    lull_job *job;
    lull_job_options options;
    struct lull_peer_info info;
    bool poses_as_host;
    bool has_other_hosts;
    uint64_t deadline;
};

static atomic_uint joins;

static int choose_size(size_t *size, enum lull_setting_id id, const char *field)
{
    const struct lull_setting *setting = lull_setting_describe(id);
    if (*size == 0) {
        *size = (size_t)lull_setting_value(id);
    } else if (*size < setting->min || *size > setting->max) {
        return lull_set_error(-EINVAL, "%s is %zu, but takes %s", field, *size, setting->accepted);
    }
    return 0;
}

static int choose_options(lull_job_options *chosen, const lull_job_options *given)
{
    int result = lull_options_copy(chosen, sizeof *chosen, given, "lull_job_options");
    if (result < 0) {
        return result;
    }
    if (chosen->handler_count > LULL_MAX_HANDLERS) {
        return lull_set_error(-EINVAL, "handler_count is %zu, and the limit is %u",
                              chosen->handler_count, LULL_MAX_HANDLERS);
    }
    if (chosen->handler_count > 0 && chosen->handlers == NULL) {
        return lull_fail(-EINVAL, "the job has a handler_count and no handlers");
    }
    if (chosen->segment_size > LULL_MAX_SEGMENT_SIZE) {
        return lull_set_error(-EINVAL, "segment_size is %zu, and the limit is 1 TiB",
                              chosen->segment_size);
    }
    const struct lull_setting *silence = lull_setting_describe(LULL_SETTING_SILENCE_TIMEOUT);
    if (chosen->silence_ns == 0) {
        chosen->silence_ns = lull_setting_value(LULL_SETTING_SILENCE_TIMEOUT);
    } else if (chosen->silence_ns < silence->min || chosen->silence_ns > silence->max) {
        return lull_set_error(-EINVAL, "silence_ns is %llu ns, but takes %s",
                              (unsigned long long)chosen->silence_ns, silence->accepted);
    }
    result = choose_size(&chosen->queue_size, LULL_SETTING_QUEUE_SIZE, "queue_size");
    if (result < 0) {
        return result;
    }
    /* Adding the lowest bit that is set ends at the next power of two. */
    while ((chosen->queue_size & (chosen->queue_size - 1)) != 0) {
        chosen->queue_size += chosen->queue_size & -chosen->queue_size;
    }
    return choose_size(&chosen->backlog_size, LULL_SETTING_BACKLOG_SIZE, "backlog_size");
}

static int write_card(struct joining *joining)
{
    lull_job *job = joining->job;
    const lull_job_options *options = &joining->options;
    struct lull_peer_info *info = &joining->info;
    info->header = (struct lull_peer_header){
        .version = LULL_WIRE_VERSION,
        .leader = joining->poses_as_host ? job->rank : job->placement.local_ranks[0],
        .machine = job->placement.local_ranks[0],
        .queue_size = options->queue_size,
        .segment_size = options->segment_size,
    };
    if (joining->has_other_hosts &&
        getrandom(&info->header.token, sizeof info->header.token, 0) < 0) {
        return lull_fail_errno("get random bytes");
    }
    job->arg = options->arg;
    job->handler_count = options->handler_count;
    job->handlers = calloc(options->handler_count + 1, sizeof *job->handlers);
    if (job->handlers == NULL) {
        return lull_fail_memory();
    }
    for (size_t index = 0; index < options->handler_count; index++) {
        job->handlers[index] = options->handlers[index];
        info->handlers[index / 64] |= (uint64_t)(job->handlers[index] != NULL) << index % 64;
    }
    return 0;
}

static int meet_host(struct joining *joining)
{
    lull_job *job = joining->job;
    const struct lull_placement *placement = &job->placement;
    size_t queue_size = joining->options.queue_size;
    int members = joining->poses_as_host ? 1 : placement->local_count;
    /* The shared area holds the directory, then the collectives' state, then the queues. */
    size_t collectives_at = lull_directory_bytes(job->size);
    size_t queues_at = collectives_at + lull_round_to_pages(lull_steps_bytes(members));
    const struct lull_rendezvous meeting = {
        .name = placement->name,
        .group = lull_setting_text(LULL_SETTING_JOB),
        .self = joining->poses_as_host ? 0 : placement->local_index,
        .count = members,
        .ranks = joining->poses_as_host ? &job->rank : placement->local_ranks,
        .area_bytes = queues_at + lull_shm_bytes(members, queue_size),
        .version = LULL_WIRE_VERSION,
        .parameter = queue_size,
        .parameter_name = "queue size",
    };
    int result = lull_rendezvous_begin(&job->node, &meeting, joining->deadline);
    if (result < 0) {
        return result;
    }
    char *area = job->node.area;
    lull_directory_init(&job->directory, area, job->size);
    lull_steps_init(&job->collectives.steps, area + collectives_at, members);
    result = lull_shm_open(job, area + queues_at, queue_size);
    if (result == 0) {
        result = lull_backlog_open(job, joining->options.backlog_size);
    }
    if (result == 0 && members > 1) {
        result = lull_liveness_listen_on_node(&job->lifelines, &joining->info);
    }
    lull_directory_store(&job->directory, job->rank, &joining->info);
    /* The kernel orders each rank's writes to the area before the others' return from this. */
    if (result == 0) {
        result = lull_rendezvous_barrier(&job->node, joining->deadline);
    }
    return result < 0 ? result : lull_segments_map(job);
}

/* Every member checks all peer info, so that all fail alike; each stores its share. */
static int fetch_cards(struct joining *joining)
{
    lull_job *job = joining->job;
    int result = 0;
    for (int rank = 0; result == 0 && rank < job->size; rank++) {
        struct lull_peer_info info = {0};
        result = job->placement.launcher->lookup(&job->placement, rank, &info);
        if (result >= 0) {
            result = lull_peer_info_check(&info, (size_t)result, rank, &joining->info, job->rank);
        }
        if (result == 0 && rank % job->node.count == job->node.self) {
            lull_directory_store(&job->directory, rank, &info);
        }
    }
    return result;
}

/* `result` says how far the rank has come on its own host. */
static int meet_other_hosts(struct joining *joining, int result)
{
    lull_job *job = joining->job;
    struct lull_peer_info *info = &joining->info;
    if (result == 0) {
        result = lull_network_open(job, info);
    }
    if (result == 0) {
        result =
            lull_liveness_listen_on_rails(&job->lifelines, info, joining->options.silence_ns != 0);
    }
    if (result < 0) {
        info->header.error = result;
        (void)snprintf(info->error_message, sizeof info->error_message, "%s", lull_last_error());
    }
    int published = job->placement.launcher->publish(&job->placement, info, joining->deadline);
    if (result < 0) {
        return lull_set_error(result, "%s", info->error_message);
    }
    return published < 0 ? published : fetch_cards(joining);
}

static int connect_ranks(struct joining *joining)
{
    lull_job *job = joining->job;
    int result = lull_directory_index(&job->directory);
    if (result == 0 && joining->has_other_hosts) {
        result = job->network->start(job->network);
    }
    if (result == 0 && joining->has_other_hosts && job->node.self == 0) {
        result = lull_relay_open(job);
    }
    if (result == 0) {
        result = lull_liveness_connect(job, joining->options.silence_ns, joining->deadline);
    }
    return result < 0 ? result : lull_rendezvous_finish(&job->node, joining->deadline);
}

static void on_launcher_death_report(void *job, int rank)
{
    lull_job_fail(job, LULL_CAUSE_LAUNCHER, rank, 0);
}

/* A rank that has failed by itself takes part too, so that the others hear of it by a lifeline. */
static int confirm_with_other_hosts(struct joining *joining, int result)
{
    lull_job *job = joining->job;
    char sentence[LULL_ERROR_BYTES];
    (void)snprintf(sentence, sizeof sentence, "%s", lull_last_error());
    if (result < 0) {
        lull_node_disconnect(&job->node);
    } else {
        job->placement.on_death = on_launcher_death_report;
        job->placement.arg = job;
    }
    int confirmed = job->placement.launcher->confirm(&job->placement, joining->deadline);
    return result < 0 ? lull_set_error(result, "%s", sentence) : confirmed;
}

static void find_common_handlers(lull_job *job)
{
    for (unsigned handler = 0; handler < job->handler_count; handler++) {
        int member = 0;
        while (member < job->node.count &&
               lull_directory_has_handler(&job->directory, job->node.ranks[member], handler)) {
            member++;
        }
        job->handled_on_host[handler] = member == job->node.count;
    }
}

static int join(struct joining *joining)
{
    lull_job *job = joining->job;
    job->placement.join_number = atomic_load(&joins);
    int result = lull_startup_place(&job->placement);
    if (result < 0) {
        return result;
    }
    job->rank = job->placement.rank;
    job->size = job->placement.size;
    uint64_t transport = lull_setting_value(LULL_SETTING_TRANSPORT);
    joining->poses_as_host = transport == TRANSPORT_OFI && job->size > 1;
    joining->has_other_hosts = joining->poses_as_host || job->placement.local_count < job->size;
    result = write_card(joining);
    if (result == 0 && transport == TRANSPORT_SHM && joining->has_other_hosts) {
        result = lull_set_error(-EINVAL,
                                "LULL_TRANSPORT is shm, but only %d of the job's %d ranks "
                                "are on this host",
                                job->placement.local_count, job->size);
    }
    if (result == 0) {
        result = lull_engine_create(NULL, &job->engine);
    }
    if (result == 0) {
        result = meet_host(joining);
    }
    if (!joining->has_other_hosts) {
        return result < 0 ? result : connect_ranks(joining);
    }
    if (result < 0) {
        lull_node_disconnect(&job->node);
    }
    result = meet_other_hosts(joining, result);
    if (result < 0) {
        return result;
    }
    /* The members' shares complete the directory. From here on a host can fail by itself. */
    result = lull_rendezvous_barrier(&job->node, joining->deadline);
    return confirm_with_other_hosts(joining, result < 0 ? result : connect_ranks(joining));
}

int lull_job_join(const lull_job_options *options, uint64_t deadline, lull_job **out)
{
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    struct joining joining = {.deadline = deadline};
    int result = out != NULL ? lull_init() : lull_fail(-EINVAL, "`out` is NULL");
    if (result == 0) {
        result = choose_options(&joining.options, options);
    }
    if (result != 0) {
        return result;
    }
    lull_job *job = lull_allocate_lines(sizeof *job);
    if (job == NULL) {
        return lull_fail_memory();
    }
    joining.job = job;
    result = join(&joining);
    if (result < 0) {
        lull_job_free(job);
        return result;
    }
    find_common_handlers(job);
    if (job->network != NULL) {
        job->network->has_joined = true;
    }
    /* A job of one meets nobody, so it must not put this process out of step with others. */
    atomic_fetch_add(&joins, job->size > 1);
    lull_job_trace(job);
    *out = job;
    return 0;
}
