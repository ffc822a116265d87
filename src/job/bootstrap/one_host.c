/*
 * All ranks are on one host here. They have peer info to exchange only under LULL_TRANSPORT=ofi,
 * where each rank is a node of its own, and they do so in a temporary node that holds them all.
 */
#include "job/bootstrap/one_host.h"

#include "node/rendezvous.h"
#include "sys/settings.h"

#include <stdio.h>
#include <stdlib.h>

static void close_exchange(struct lull_placement *placement)
{
    lull_node_close(&placement->exchange);
}

static int publish(struct lull_placement *placement, const struct lull_peer_info *info,
                   uint64_t deadline)
{
    struct lull_node *exchange = &placement->exchange;
    /*
     * A rank that lacks LULL_TRANSPORT=ofi comes to this same name for its node's rendezvous, with
     * its queue size as the parameter. The parameter's name makes the resulting error say so.
     */
    const struct lull_rendezvous rendezvous = {
        .name = placement->name,
        .group = lull_setting_text(LULL_SETTING_JOB),
        .self = placement->rank,
        .count = placement->size,
        .area_bytes = (size_t)placement->size * sizeof *info,
        .version = info->header.version,
        .parameter_name = "LULL_TRANSPORT that is not ofi, and so a queue size",
    };
    int result = lull_rendezvous_begin(exchange, &rendezvous, deadline);
    if (result < 0) {
        return result;
    }
    ((struct lull_peer_info *)exchange->area)[placement->rank] = *info;
    return lull_rendezvous_barrier(exchange, deadline);
}

static int lookup(struct lull_placement *placement, int rank, struct lull_peer_info *info)
{
    *info = ((const struct lull_peer_info *)placement->exchange.area)[rank];
    return (int)lull_peer_info_bytes(info);
}

static int confirm(struct lull_placement *placement, uint64_t deadline)
{
    int result = lull_rendezvous_finish(&placement->exchange, deadline);
    close_exchange(placement);
    return result;
}

/* There is nothing to do: `lull run` terminates the job when this rank exits with a failure. */
static void abort_job(struct lull_placement *placement, int status)
{
    (void)placement;
    (void)status;
}

static const struct lull_launcher launcher = {.publish = publish,
                                              .lookup = lookup,
                                              .confirm = confirm,
                                              .abort = abort_job,
                                              .close = close_exchange};

int lull_one_host_place(struct lull_placement *placement)
{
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
    placement->launcher = &launcher;
    (void)snprintf(placement->name, sizeof placement->name, "%u/%s", placement->join_number,
                   name != NULL ? name : "");
    return 0;
}
