/* A subject's two libfabric endpoints, which use tcp on loopback unless `provider=shm` is given. */
#ifndef LULL_BENCH_PEERS_ADAPTERS_OFI_QUEUE_H
#define LULL_BENCH_PEERS_ADAPTERS_OFI_QUEUE_H

#include "ofi_end.h"

#include <lull/ofi.h>

extern struct ofi_end ofi_ends[2];

/* Opens and connects both ends. Afterwards each can send without the other being polled. */
void ofi_queues_open(bool can_signal, enum fi_threading threading);
void ofi_queues_close(void);

/* Adds the end's completion queue to an engine, filling in the options that describe the end. */
int ofi_queue_add(lull_engine *engine, struct ofi_end *end, lull_ofi_options options);

/* Sends one word. So few messages are in flight that a refusal is treated as a fatal error. */
void ofi_queue_send(struct ofi_end *end, uint64_t word);

#endif
