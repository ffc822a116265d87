/* The two libfabric endpoints of a subject: on `provider=shm`, or else on tcp over loopback. */
#ifndef LULL_BENCH_ADAPTERS_OFI_QUEUE_H
#define LULL_BENCH_ADAPTERS_OFI_QUEUE_H

#include "ofi_end.h"

#include <lull/ofi.h>

extern struct ofi_end ofi_ends[2];

/* When it returns, each end can send without the other's help. */
void ofi_queues_open(bool can_signal, enum fi_threading threading);
void ofi_queues_close(void);

/* Fills in what the options say of the end itself. */
int ofi_queue_add(lull_engine *engine, struct ofi_end *end, lull_ofi_options options);

/* For an end with so few messages in flight that it has no cause to refuse one. */
void ofi_queue_send(struct ofi_end *end, uint64_t word);

#endif
