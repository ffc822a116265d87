#include "pair.h"
#include "ucx_end.h"

#include <lull/ucx.h>

static struct ucx_end ends[2];

static void received(uint64_t word, void *link)
{
    link_take(link, &word, sizeof word);
}

void queues_open(struct link *const links[2], bool can_signal)
{
    for (size_t i = 0; i < BENCH_COUNT(ends); i++)
        ends[i] = (struct ucx_end){.received = received, .arg = links[i]};
    ucx_ends_open(&ends[0], &ends[1],
                  &(struct ucx_setup){"posix", can_signal, UCS_THREAD_MODE_SERIALIZED});
}

void queues_close(void)
{
    ucx_ends_close(&ends[0], &ends[1]);
}

int queue_add(struct link *link, lull_engine *engine)
{
    return lull_ucx_add(engine, ends[link->index].worker, NULL, NULL);
}

void queue_send(struct link *link, unsigned count)
{
    (void)count;
    ucx_end_send(&ends[link->index], link->out[0]);
}

void queue_spin(struct link *link)
{
    ucp_worker_h worker = ends[link->index].worker;
    while (link->missing != 0)
        ucp_worker_progress(worker);
}
