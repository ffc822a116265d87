/* Limits spinning to what the CPU quota can spare. Async-signal-safe; errno is preserved. */
#ifndef LULL_WAIT_QUOTA_H
#define LULL_WAIT_QUOTA_H

#include <stdbool.h>
#include <stdint.h>

/* Reads the cgroup's files if a sample is due, which can take a few hundred microseconds. */
void lull_quota_refresh(uint64_t now);

/* Whether a wait may spin for `spin_ns`. Under a tight quota, a grant uses up that allowance. */
bool lull_quota_grants(uint64_t now, uint64_t spin_ns);

/* Whether the quota was tight at the last sample. */
bool lull_quota_is_tight(void);

#endif
