/*
 * Start-up under `lull run`, which sets three variables, or under no launcher. All ranks are then
 * on one machine, so those that pose as hosts of their own exchange their cards in shared memory.
 */
#include "job/bootstrap/startup.h"

#include "node/host.h"
#include "sys/settings.h"

#include <stdio.h>
#include <stdlib.h>

static void close_exchange(struct lull_placement *placement)
{
    if (placement->state != NULL) {
        lull_host_close(placement->state);
        free(placement->state);
        placement->state = NULL;
    }
}

static int publish(struct lull_placement *placement, const struct lull_card *card,
                   uint64_t deadline)
{
    struct lull_host *exchange = calloc(1, sizeof *exchange);
    if (exchange == NULL) {
        return lull_fail_memory();
    }
    placement->state = exchange;
    /* A rank that uses shared memory comes here too, with its queue size as the shape. */
    const struct lull_meeting meeting = {
        .name = placement->name,
        .job = lull_setting_text(LULL_SETTING_JOB),
        .self = placement->rank,
        .count = placement->size,
        .area_bytes = (size_t)placement->size * sizeof *card,
        .version = card->head.version,
        .shape_name = "LULL_TRANSPORT that is not ofi, and so a queue size",
    };
    int result = lull_host_meet(exchange, &meeting, deadline);
    if (result < 0) {
        return result;
    }
    ((struct lull_card *)exchange->area)[placement->rank] = *card;
    return lull_host_sync(exchange, deadline);
}

static int look_up(struct lull_placement *placement, int rank, struct lull_card *card)
{
    const struct lull_host *exchange = placement->state;
    *card = ((const struct lull_card *)exchange->area)[rank];
    return (int)lull_card_bytes(card);
}

static int confirm(struct lull_placement *placement, lull_job *job, uint64_t deadline)
{
    (void)job;
    int result = lull_host_confirm(placement->state, deadline);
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
                                           .look_up = look_up,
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
    placement->neighbours = calloc((size_t)size, sizeof *placement->neighbours);
    if (placement->neighbours == NULL) {
        return lull_fail_memory();
    }
    for (int index = 0; index < size; index++) {
        placement->neighbours[index] = index;
    }
    placement->rank = rank;
    placement->self = rank;
    placement->size = size;
    placement->neighbour_count = size;
    placement->launcher = &local;
    (void)snprintf(placement->name, sizeof placement->name, "%u/%s", placement->join,
                   name != NULL ? name : "");
    return 0;
}
