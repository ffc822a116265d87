/* The libfabric objects of one rail: opening them, posting receive buffers, and closing them. */
#ifndef LULL_JOB_TRANSPORT_OFI_RAIL_H
#define LULL_JOB_TRANSPORT_OFI_RAIL_H

#include "job/transport/ofi/devices.h"
#include "job/transport/ofi/types.h"

/*
 * Opens an endpoint on the device, registers the segment with it, and fills
 * in `rail_info`. On failure the rail is as it was before, and can be used for another device.
 */
int lull_rail_open(struct lull_rail *rail, const struct lull_device *device,
                   struct lull_rail_info *rail_info);

/* Posts the buffer of `op` for receiving, or fails the job. The caller holds the mutex. */
void lull_rail_post_receive(struct lull_rail *rail, struct lull_operation *op);

/* Closes the rail `arg`, however far it was opened, and ends its operations. It takes the mutex. */
void lull_rail_close(void *arg);

#endif
