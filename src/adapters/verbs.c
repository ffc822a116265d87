/*
 * The source for a verbs completion queue.
 *
 * ibv_req_notify_cq() raises one event, and only for a completion that arrives after the call. The
 * engine polls once more after `arm`, which finds those that arrived before it. If that poll takes
 * a completion that has also raised the event, the sleeper wakes to an empty queue, which is
 * harmless.
 */
#include <lull/verbs.h>

#include "adapters/adapter.h"

#include <fcntl.h>
#include <stdatomic.h>

enum {
    /* Acknowledging takes the queue's mutex, so it is done for this many events at once. */
    ACKNOWLEDGE_BATCH = 64
};

struct verbs {
    struct lull_adapter adapter;
    struct ibv_cq *cq;
    void (*complete)(lull_source *source, const struct ibv_wc *completions, size_t count,
                     void *arg);
    int channel_flags; /* the descriptor's original flags, which the release restores */
    _Alignas(LULL_ADAPTER_ALIGNMENT) atomic_uint events; /* read from the channel so far */
};

static int poll_queue(lull_source *source, void *state)
{
    const struct verbs *verbs = state;
    struct ibv_wc completions[LULL_MAX_BATCH];
    int count = ibv_poll_cq(verbs->cq, (int)verbs->adapter.batch, completions);
    if (count < 0)
        return lull_set_error(-EIO, "%s: ibv_poll_cq failed with %d; the queue may have overrun",
                              verbs->adapter.name, count);
    if (count > 0)
        verbs->complete(source, completions, (size_t)count, verbs->adapter.arg);
    return count;
}

static int refuse_shared_channel(const struct verbs *verbs)
{
    return lull_set_error(-EINVAL,
                          "%s: another queue shares the completion channel, and each would take "
                          "the other's wake-ups; give every queue a channel of its own",
                          verbs->adapter.name);
}

static int drain_channel(struct verbs *verbs)
{
    struct ibv_cq *signalled = NULL;
    void *context = NULL;
    while (ibv_get_cq_event(verbs->cq->channel, &signalled, &context) == 0) {
        if (signalled != verbs->cq) {
            ibv_ack_cq_events(signalled, 1);
            return refuse_shared_channel(verbs);
        }
        unsigned events = atomic_fetch_add_explicit(&verbs->events, 1, memory_order_relaxed) + 1;
        if (events % ACKNOWLEDGE_BATCH == 0)
            ibv_ack_cq_events(verbs->cq, ACKNOWLEDGE_BATCH);
    }
    return errno == EAGAIN ? 0 : lull_adapter_fail(&verbs->adapter, "ibv_get_cq_event", errno);
}

static int arm_queue(void *state)
{
    struct verbs *verbs = state;
    int status = drain_channel(verbs);
    if (status < 0)
        return status;
    /* Some providers return the errno negated, or -1. */
    int error = ibv_req_notify_cq(verbs->cq, 0);
    if (error == 0)
        return 0;
    return lull_adapter_fail(&verbs->adapter, "ibv_req_notify_cq", error > 0 ? error : EIO);
}

/* ibv_destroy_cq() waits until every event that was read has been acknowledged. */
static void detach_channel(struct lull_adapter *adapter)
{
    struct verbs *verbs = (struct verbs *)adapter;
    unsigned events = atomic_load_explicit(&verbs->events, memory_order_relaxed);
    ibv_ack_cq_events(verbs->cq, events % ACKNOWLEDGE_BATCH);
    (void)fcntl(verbs->cq->channel->fd, F_SETFL, verbs->channel_flags);
}

static int attach_channel(struct verbs *verbs, lull_source_options *source)
{
    const struct ibv_comp_channel *channel = verbs->cq->channel;
    if (channel->refcnt > 1)
        return refuse_shared_channel(verbs);
    verbs->channel_flags = fcntl(channel->fd, F_GETFL);
    if (verbs->channel_flags < 0 ||
        fcntl(channel->fd, F_SETFL, verbs->channel_flags | O_NONBLOCK) < 0)
        return lull_adapter_fail(&verbs->adapter, "fcntl on the completion channel", errno);
    verbs->adapter.detach = detach_channel;
    source->arm = arm_queue;
    source->fd = channel->fd;
    return 0;
}

int lull_verbs_add(lull_engine *engine, struct ibv_cq *cq, const lull_verbs_options *options,
                   lull_source **out)
{
    lull_verbs_options given;
    int status = lull_options_copy(&given, sizeof given, options, "lull_verbs_options");
    if (status < 0)
        return status;
    if (cq == NULL || given.complete == NULL)
        return lull_set_error(-EINVAL, "lull_verbs_add needs a queue and the option `complete`");

    struct lull_adapter_options common = {given.name, given.arg, given.release, given.flags,
                                          given.batch};
    void *state = NULL;
    status = lull_adapter_create("verbs", &common, sizeof(struct verbs), &state);
    if (status < 0)
        return status;
    struct verbs *verbs = state;
    verbs->cq = cq;
    verbs->complete = given.complete;

    lull_source_options source = {.poll = poll_queue};
    if (cq->channel != NULL)
        status = attach_channel(verbs, &source);
    return lull_adapter_finish(&verbs->adapter, status, engine, &source, out);
}
