/* Finding out that a rank uses TCP although its host has an RDMA card. */
#ifndef LULL_JOB_TRANSPORT_OFI_WARNING_H
#define LULL_JOB_TRANSPORT_OFI_WARNING_H

#include "job/transport/ofi/devices.h"

/* If that is so for the rails in `devices`, writes the card's name and the reason to `warning`. */
void lull_warn_of_unused_card(const struct lull_devices *devices, char warning[LULL_ERROR_BYTES]);

#endif
