#include "run/binding.h"

#include "cli.h"

#include <errno.h>
#include <hwloc.h>
#include <string.h>

static int bind_round_robin(hwloc_topology_t topology, hwloc_obj_type_t type, const pid_t *ranks,
                            int size)
{
    int depth = hwloc_get_type_or_below_depth(topology, type);
    hwloc_obj_t object = NULL;
    for (int rank = 0; rank < size; rank++) {
        object = hwloc_get_next_obj_by_depth(topology, depth, object);
        if (object == NULL)
            object = hwloc_get_obj_by_depth(topology, depth, 0);
        if (hwloc_set_proc_cpubind(topology, ranks[rank], object->cpuset, 0) != 0)
            return cli_error(CLI_STATUS_FAILED, "cannot bind rank %d: %s", rank, strerror(errno));
    }
    return 0;
}

int binding_apply(enum binding binding, const pid_t *ranks, int size)
{
    if (binding == BINDING_NONE)
        return 0;
    const unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING;
    hwloc_obj_type_t type = binding == BINDING_CORE ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    hwloc_topology_t topology = NULL;
    int status = CLI_STATUS_FAILED;
    if (hwloc_topology_init(&topology) == 0 && hwloc_topology_set_flags(topology, flags) == 0 &&
        hwloc_topology_load(topology) == 0)
        status = bind_round_robin(topology, type, ranks, size);
    else
        cli_error(status, "cannot read the machine's topology: %s", strerror(errno));
    if (topology != NULL)
        hwloc_topology_destroy(topology);
    return status;
}
