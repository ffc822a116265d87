/* Internal waits for conditions that no thread notifies. */
#ifndef LULL_WAIT_POLL_H
#define LULL_WAIT_POLL_H

#include "sys/private.h"

#include <lull/wait.h>

#include <poll.h>

/* Like lull_poll_until() without a deadline, except that callbacks may call it too. */
void lull_poll_forever(lull_ready_fn ready, void *arg);

/*
 * poll(2) with a deadline, restarted after signals. Returns the number of ready descriptors, or a
 * negative errno.
 */
LULL_PRIVATE int lull_poll_descriptors(struct pollfd *fds, size_t count, uint64_t deadline);

#endif
