/* The queues of pair.h, as libfabric completion queues. */
#include "ofi_queue.h"
#include "pair.h"

#include <rdma/fi_errno.h>

void queues_open(struct channel *const channels[2], bool can_signal)
{
    (void)channels;
    ofi_queues_open(can_signal, FI_THREAD_DOMAIN);
}

void queues_close(void)
{
    ofi_queues_close();
}

static void deliver(struct channel *channel, const struct fi_cq_msg_entry *entry)
{
    uint64_t word = ofi_end_take(&ofi_ends[channel->index], entry);
    channel_deliver(channel, &word, sizeof word);
}

static void complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                     size_t count, void *channel)
{
    (void)source;
    (void)senders;
    for (size_t i = 0; i < count; i++)
        deliver(channel, (const struct fi_cq_msg_entry *)entries + i);
}

int queue_add(struct channel *channel, lull_engine *engine)
{
    return ofi_queue_add(engine, &ofi_ends[channel->index],
                         (lull_ofi_options){.arg = channel, .complete = complete});
}

void queue_send(struct channel *channel, unsigned count)
{
    (void)count;
    ofi_queue_send(&ofi_ends[channel->index], channel->out[0]);
}

void queue_spin(struct channel *channel)
{
    struct fid_cq *cq = ofi_ends[channel->index].cq;
    struct fi_cq_msg_entry entry;
    ssize_t count = 0;
    while ((count = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN) {
    }
    if (count != 1)
        participant_die("fi_cq_read failed: %s", fi_strerror((int)-count));
    deliver(channel, &entry);
}
