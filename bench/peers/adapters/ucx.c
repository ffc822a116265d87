/* The queues of pair.h, as UCX workers. */
#include "pair.h"
#include "ucx_end.h"

#include <lull/ucx.h>

static struct ucx_end ends[2];

static void received(uint64_t word, void *channel)
{
    channel_deliver(channel, &word, sizeof word);
}

void queues_open(struct channel *const channels[2], bool can_signal)
{
    for (size_t i = 0; i < BENCH_COUNT(ends); i++)
        ends[i] = (struct ucx_end){.received = received, .arg = channels[i]};
    ucx_ends_open(&ends[0], &ends[1],
                  &(struct ucx_setup){"posix", can_signal, UCS_THREAD_MODE_SERIALIZED});
}

void queues_close(void)
{
    ucx_ends_close(&ends[0], &ends[1]);
}

int queue_add(struct channel *channel, lull_engine *engine)
{
    return lull_ucx_add(engine, ends[channel->index].worker, NULL, NULL);
}

void queue_send(struct channel *channel, unsigned count)
{
    (void)count;
    ucx_end_send(&ends[channel->index], channel->out[0]);
}

void queue_spin(struct channel *channel)
{
    ucp_worker_h worker = ends[channel->index].worker;
    while (channel->missing != 0)
        ucp_worker_progress(worker);
}
