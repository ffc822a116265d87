/* The sender's half of starvation.h. receive.c serves the requests. */
#include "job/transport/ofi/starvation.h"

#include "job/transport/ofi/operation.h"
#include "sys/nanoseconds.h"

/* A frame that two checks in a row find counts as waiting. */
#define CHECK_INTERVAL_NS (10 * LULL_MS)

void lull_ofi_watch_large_frames(struct lull_ofi *ofi)
{
    if (!ofi->is_timer_set && ofi->shutdown_status == 0) {
        ofi->is_timer_set = true;
        lull_timer_set(ofi->timer, lull_now() + CHECK_INTERVAL_NS, 0);
    }
}

/* Returns whether the frame's path has made a request since it last completed a large frame. */
static bool request_buffer(struct lull_ofi *ofi, const struct lull_operation *op)
{
    struct lull_ofi_peer *peer = ofi->peers[op->rank];
    const struct lull_route *route = &peer->routes[op->path];
    const struct lull_frame request = {.token = ofi->job->directory.peers[op->rank].token,
                                       .sender = ofi->job->rank,
                                       .kind = LULL_FRAME_BUFFER_REQUEST,
                                       .credit = peer->bytes_handled};
    /* This bypasses the send queue, which the waiting frames may be blocking. */
    if ((peer->requesting_paths >> op->path & 1) == 0 &&
        fi_inject(route->rail->endpoint, &request, sizeof request, route->address) != 0) {
        return false;
    }
    peer->requesting_paths |= (uint8_t)(1U << op->path);
    return true;
}

static void check_frames(lull_timer *timer, void *arg)
{
    (void)timer;
    struct lull_ofi *ofi = arg;
    lull_ofi_lock(ofi);
    ofi->is_timer_set = false;
    for (int rail = 0; ofi->shutdown_status == 0 && rail < LULL_MAX_RAILS; rail++) {
        for (struct lull_operation *op = ofi->rails[rail].posted.first; op != NULL; op = op->next) {
            if (lull_operation_is_large_frame(op) && !(op->has_waited && request_buffer(ofi, op))) {
                op->has_waited = true;
                lull_ofi_watch_large_frames(ofi);
            }
        }
    }
    lull_ofi_unlock(ofi);
}

int lull_ofi_starvation_start(struct lull_ofi *ofi)
{
    const lull_timer_options options = {
        .size = sizeof options, .arg = ofi, .fire = check_frames, .deadline = LULL_FOREVER};
    return lull_timer_add(ofi->job->engine, &options, &ofi->timer);
}
