/* Opens and connects a subject's two libfabric endpoints. */
#include "ofi_queue.h"

#include "harness/participant/participant.h"

struct ofi_end ofi_ends[2];

/* Sends a first message while polling both ends, which makes the provider connect them. */
static void connect_by_sending(struct ofi_end *from, struct ofi_end *to)
{
    struct fi_cq_msg_entry entry;
    bool sent = false;
    do {
        sent = sent || ofi_end_send(from, 0);
        fi_cq_read(from->cq, &entry, 1);
    } while (fi_cq_read(to->cq, &entry, 1) != 1);
    ofi_end_take(to, &entry);
}

void ofi_queues_open(bool can_signal, enum fi_threading threading)
{
    struct ofi_setup setup = {"tcp", "127.0.0.1", can_signal ? FI_WAIT_FD : FI_WAIT_NONE, threading,
                              0};
    if (participant_option_is("provider", "shm"))
        setup = (struct ofi_setup){"shm", NULL, FI_WAIT_NONE, threading, 0};
    ofi_ends_open(&ofi_ends[0], &ofi_ends[1], &setup);
    connect_by_sending(&ofi_ends[0], &ofi_ends[1]);
    connect_by_sending(&ofi_ends[1], &ofi_ends[0]);
}

void ofi_queues_close(void)
{
    ofi_end_close(&ofi_ends[0]);
    ofi_end_close(&ofi_ends[1]);
}

int ofi_queue_add(lull_engine *engine, struct ofi_end *end, lull_ofi_options options)
{
    options.size = sizeof options;
    options.fabric = end->fabric;
    options.info = end->info;
    return lull_ofi_add(engine, end->cq, &options, NULL);
}

void ofi_queue_send(struct ofi_end *end, uint64_t word)
{
    if (!ofi_end_send(end, word))
        participant_die("a connected endpoint refused a message");
}
