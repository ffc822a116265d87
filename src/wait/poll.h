/* Waits that nobody notifies, for lull's own use. */
#ifndef LULL_WAIT_POLL_H
#define LULL_WAIT_POLL_H

#include "sys/private.h"

#include <lull/wait.h>

#include <poll.h>

/* As lull_poll_until() with no deadline, inside callbacks too. */
void lull_poll_forever(lull_ready_fn ready, void *arg);

/* poll(2) until a deadline, through signals. Returns how many are ready, or a negative errno. */
LULL_PRIVATE int lull_poll_descriptors(struct pollfd *fds, size_t count, uint64_t deadline);

#endif
