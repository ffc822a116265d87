/* Joining and leaving. */
#include "job/job.h"

#include "job/shm/shm.h"
#include "sys/error.h"
#include "sys/memory.h"
#include "sys/settings.h"

/* Of everything that ranks share. Any change to its layout or meaning takes a new number. */
enum {
    WIRE_VERSION = 1
};

static unsigned joins;

static int choose_size(size_t *size, enum lull_setting_id id, const char *field)
{
    const struct lull_setting *setting = lull_setting_describe(id);
    if (*size == 0) {
        *size = (size_t)lull_setting_value(id);
    } else if (*size < setting->least || *size > setting->most) {
        return lull_set_error(-EINVAL, "%s is %zu, but takes %s", field, *size, setting->takes);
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
    if (chosen->segment_size != 0) {
        return lull_fail(-ENOTSUP, "segment_size must be 0: no transport offers remote access");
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

static int install_handlers(lull_job *job, const lull_job_options *options,
                            struct lull_handler_set *sets)
{
    job->handlers = calloc(options->handler_count + 1, sizeof *job->handlers);
    if (job->handlers == NULL) {
        return lull_fail_memory();
    }
    for (size_t index = 0; index < options->handler_count; index++) {
        job->handlers[index] = options->handlers[index];
        sets[job->rank].bits[index / 64] |= (uint64_t)(job->handlers[index] != NULL) << index % 64;
    }
    job->handler_sets = sets;
    job->arg = options->arg;
    return 0;
}

static int connect_ranks(lull_job *job, const lull_job_options *options,
                         const struct lull_placement *placement, uint64_t deadline)
{
    /* The shared area holds the queues, then the collectives' state, then the handler sets. */
    size_t queues = lull_shm_bytes(placement->host_ranks, options->queue_size);
    size_t collectives = lull_collectives_bytes(placement->host_ranks);
    const struct lull_meeting meeting = {
        .name = placement->name,
        .self = placement->rank - placement->first_host_rank,
        .count = placement->host_ranks,
        .area_bytes = queues + collectives + (size_t)job->size * sizeof(struct lull_handler_set),
        .version = WIRE_VERSION,
        .shape = options->queue_size,
        .shape_name = "queue size",
    };
    int result = lull_host_meet(&job->host, &meeting, deadline);
    if (result < 0) {
        return result;
    }
    char *area = job->host.area;
    lull_collectives_init(&job->collectives, area + queues, job->host.count);
    result = install_handlers(job, options, (void *)(area + queues + collectives));
    if (result == 0) {
        result = lull_shm_open(job, placement->first_host_rank, area, options->queue_size);
    }
    if (result == 0) {
        result = lull_backlog_open(job, options->backlog_size);
    }
    /* The kernel orders each rank's writes to the area before the others' return from this. */
    return result < 0 ? result : lull_host_confirm(&job->host, deadline);
}

static void find_common_handlers(lull_job *job, size_t handler_count)
{
    for (unsigned handler = 0; handler < handler_count; handler++) {
        int rank = 0;
        while (rank < job->size && lull_job_has_handler(job, rank, handler)) {
            rank++;
        }
        job->handled_everywhere[handler] = rank == job->size;
    }
}

static void free_job(lull_job *job)
{
    lull_engine_destroy(job->engine);
    lull_backlog_free(&job->backlog);
    if (job->transport != NULL) {
        job->transport->destroy(job->transport);
    }
    lull_host_close(&job->host);
    free(job->handlers);
    free(job);
}

int lull_job_join(const lull_job_options *options, uint64_t deadline, lull_job **out)
{
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    lull_job_options chosen;
    struct lull_placement placement;
    int result = out != NULL ? lull_settings_load() : lull_fail(-EINVAL, "`out` is NULL");
    if (result == 0) {
        result = choose_options(&chosen, options);
    }
    if (result == 0) {
        result = lull_startup_place(joins, &placement);
    }
    if (result != 0) {
        return result;
    }
    lull_job *job = lull_allocate_lines(sizeof *job);
    if (job == NULL) {
        return lull_fail_memory();
    }
    job->rank = placement.rank;
    job->size = placement.size;
    result = lull_engine_create(NULL, &job->engine);
    if (result == 0) {
        result = connect_ranks(job, &chosen, &placement, deadline);
    }
    if (result < 0) {
        free_job(job);
        return result;
    }
    find_common_handlers(job, chosen.handler_count);
    /* A job of one meets nobody, so it must not put this process out of step with others. */
    joins += job->size > 1;
    *out = job;
    return 0;
}

int lull_job_leave(lull_job *job, uint64_t deadline)
{
    int result = lull_collectives_claim(&job->collectives);
    if (result < 0) {
        return result;
    }
    result = lull_collectives_quiesce(job, deadline);
    free_job(job);
    return result;
}

int lull_job_rank(const lull_job *job)
{
    return job->rank;
}

int lull_job_size(const lull_job *job)
{
    return job->size;
}

lull_engine *lull_job_engine(lull_job *job)
{
    return job->engine;
}
