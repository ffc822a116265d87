/*
 * Start-up under `lull run`, which sets three variables, or under no launcher. All ranks are then
 * on one machine, so those that pose as hosts of their own exchange their cards in shared memory.
 */
#include "job/bootstrap/startup.h"

#include "node/rendezvous.h"
#include "sys/settings.h"

#include <stdio.h>
#include <stdlib.h>

static void close_exchange(struct lull_placement *placement)
{
    if (placement->state != NULL) {
        lull_node_close(placement->state);
        free(placement->state);
        placement->state = NULL;
    }
}

static int publish(struct lull_placement *placement, const struct lull_peer_info *info,
                   uint64_t deadline)
{
    struct lull_node *exchange = calloc(1, sizeof *exchange);
    if (exchange == NULL) {
        return lull_fail_memory();
    }
    placement->state = exchange;
    /* A rank that uses shared memory comes here too, with its queue size as the shape. */
    const struct lull_rendezvous meeting = {
        .name = placement->name,
        .group = lull_setting_text(LULL_SETTING_JOB),
        .self = placement->rank,
        .count = placement->size,
        .area_bytes = (size_t)placement->size * sizeof *info,
        .version = info->header.version,
        .parameter_name = "LULL_TRANSPORT that is not ofi, and so a queue size",
    };
    int result = lull_rendezvous_begin(exchange, &meeting, deadline);
    if (result < 0) {
        return result;
    }
    ((struct lull_peer_info *)exchange->area)[placement->rank] = *info;
    return lull_rendezvous_barrier(exchange, deadline);
}

static int look_up(struct lull_placement *placement, int rank, struct lull_peer_info *info)
{
    const struct lull_node *exchange = placement->state;
    *info = ((const struct lull_peer_info *)exchange->area)[rank];
    return (int)lull_peer_info_bytes(info);
}

static int confirm(struct lull_placement *placement, lull_job *job, uint64_t deadline)
{
    (void)job;
    int result = lull_rendezvous_finish(placement->state, deadline);
    close_exchange(placement);
    return result;
}

/* `lull run` ends the job when a rank exits with a failure. */
static void leave_it_to_the_exit(struct lull_placement *placement, int status)
{
    (void)placement;
    (void)status;
}

static const struct lull_launcher local = {.publish = publish,
                                           .lookup = look_up,
                                           .confirm = confirm,
                                           .abort = leave_it_to_the_exit,
                                           .close = close_exchange};

int lull_startup_place(struct lull_placement *placement)
{
    /* `lull run` comes first, since it may itself run inside a step of srun. */
    if (lull_setting_text(LULL_SETTING_SIZE) == NULL && secure_getenv("PMIX_NAMESPACE") != NULL) {
        return lull_pmix_place(placement);
    }
    const char *name = lull_setting_text(LULL_SETTING_JOB);
    int rank = (int)lull_setting_value(LULL_SETTING_RANK);
    int size = (int)lull_setting_value(LULL_SETTING_SIZE);
    if (rank >= size) {
        return lull_set_error(-EINVAL, "LULL_RANK is %d, but must be below LULL_SIZE, which is %d",
                              rank, size);
    }
    if (size > 1 && (name == NULL || lull_setting_text(LULL_SETTING_RANK) == NULL)) {
        return lull_set_error(-EINVAL, "LULL_SIZE is %d, but %s is not set; `lull run` sets both",
                              size, name == NULL ? "LULL_JOB" : "LULL_RANK");
    }
    placement->local_ranks = calloc((size_t)size, sizeof *placement->local_ranks);
    if (placement->local_ranks == NULL) {
        return lull_fail_memory();
    }
    for (int index = 0; index < size; index++) {
        placement->local_ranks[index] = index;
    }
    placement->rank = rank;
    placement->local_index = rank;
    placement->size = size;
    placement->local_count = size;
    placement->launcher = &local;
    (void)snprintf(placement->name, sizeof placement->name, "%u/%s", placement->join_number,
                   name != NULL ? name : "");
    return 0;
}
