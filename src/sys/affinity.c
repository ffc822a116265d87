/* lull_usable_cpus(): the size of the thread's affinity mask, capped by the cgroup's CPU quota. */
#include "sys/affinity.h"

#include "sys/cgroup.h"

#include <lull/base.h>

unsigned lull_usable_cpus(void)
{
    struct lull_cpu_mask mask;
    if (sched_getaffinity(0, sizeof mask, mask.sets) != 0) {
        return 1;
    }
    unsigned allowed = (unsigned)CPU_COUNT_S(sizeof mask, mask.sets);
    struct lull_cgroup_scratch scratch;
    uint64_t quota_cpus = (lull_cgroup_quota(&scratch).millicpus + 999) / 1000;
    return quota_cpus != 0 && quota_cpus < allowed ? (unsigned)quota_cpus : allowed;
}
