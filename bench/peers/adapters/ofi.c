#include "ofi_queue.h"
#include "pair.h"

#include <rdma/fi_errno.h>

void queues_open(struct link *const links[2], bool can_signal)
{
    (void)links;
    ofi_queues_open(can_signal, FI_THREAD_DOMAIN);
}

void queues_close(void)
{
    ofi_queues_close();
}

static void take(struct link *link, const struct fi_cq_msg_entry *entry)
{
    uint64_t word = ofi_end_take(&ofi_ends[link->index], entry);
    link_take(link, &word, sizeof word);
}

static void complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                     size_t count, void *link)
{
    (void)source;
    (void)senders;
    for (size_t i = 0; i < count; i++)
        take(link, (const struct fi_cq_msg_entry *)entries + i);
}

int queue_add(struct link *link, lull_engine *engine)
{
    return ofi_queue_add(engine, &ofi_ends[link->index],
                         (lull_ofi_options){.arg = link, .complete = complete});
}

void queue_send(struct link *link, unsigned count)
{
    (void)count;
    ofi_queue_send(&ofi_ends[link->index], link->out[0]);
}

void queue_spin(struct link *link)
{
    struct fid_cq *cq = ofi_ends[link->index].cq;
    struct fi_cq_msg_entry entry;
    ssize_t count = 0;
    while ((count = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN) {
    }
    if (count != 1)
        party_die("fi_cq_read failed: %s", fi_strerror((int)-count));
    take(link, &entry);
}
