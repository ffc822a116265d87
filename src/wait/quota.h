/* Keeps spinning within what the CPU quota has to spare. Async-signal-safe; errno is kept. */
#ifndef LULL_WAIT_QUOTA_H
#define LULL_WAIT_QUOTA_H

#include <stdbool.h>
#include <stdint.h>

/* Reads the cgroup's files if that is due, which can take a few hundred microseconds. */
void lull_quota_refresh(uint64_t now);

/* Whether a wait may spin for `spin_ns`, as far as the last readings show. */
bool lull_quota_grants(uint64_t now, uint64_t spin_ns);

/* As it was when it was last read. */
bool lull_quota_is_tight(void);

#endif
