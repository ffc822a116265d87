/* Outgoing packets and control messages. struct lull_transport_ops describes these three calls. */
#ifndef LULL_JOB_TRANSPORT_OFI_SEND_H
#define LULL_JOB_TRANSPORT_OFI_SEND_H

#include "job/transport/transport.h"

bool lull_ofi_push(struct lull_transport *transport, int rank, struct lull_packet *packet);
bool lull_ofi_flush(struct lull_transport *transport);
void lull_ofi_send_control(struct lull_transport *transport, int rank,
                           const struct lull_control_header *header, const void *data);

#endif
