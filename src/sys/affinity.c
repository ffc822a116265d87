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
    uint64_t paid_for = (lull_cgroup_quota(&scratch).millicpus + 999) / 1000;
    return paid_for != 0 && paid_for < allowed ? (unsigned)paid_for : allowed;
}
