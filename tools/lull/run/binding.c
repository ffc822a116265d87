#include "run/binding.h"

#include "cli.h"
#include "run/run.h"

#include <errno.h>
#include <hwloc.h>
#include <string.h>
#include <strings.h>

int binding_parse(const char *text, enum binding *binding)
{
    static const char *const names[] = {
        [BINDING_NONE] = "none", [BINDING_CORE] = "core", [BINDING_CPU] = "cpu"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *binding = (enum binding)i;
            return 0;
        }
    }
    return cli_usage_error("--bind takes none, core or cpu, not '%s'", text);
}

static int bind_in_turn(hwloc_topology_t topology, hwloc_obj_type_t type, const pid_t *ranks,
                        int size)
{
    int depth = hwloc_get_type_or_below_depth(topology, type);
    hwloc_obj_t place = NULL;
    for (int rank = 0; rank < size; rank++) {
        place = hwloc_get_next_obj_by_depth(topology, depth, place);
        if (place == NULL)
            place = hwloc_get_obj_by_depth(topology, depth, 0);
        if (hwloc_set_proc_cpubind(topology, ranks[rank], place->cpuset, 0) != 0)
            return cli_error(RUN_STATUS_FAILED, "cannot bind rank %d: %s", rank, strerror(errno));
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
    int status = RUN_STATUS_FAILED;
    if (hwloc_topology_init(&topology) == 0 && hwloc_topology_set_flags(topology, flags) == 0 &&
        hwloc_topology_load(topology) == 0)
        status = bind_in_turn(topology, type, ranks, size);
    else
        cli_error(status, "cannot read the machine's topology: %s", strerror(errno));
    if (topology != NULL)
        hwloc_topology_destroy(topology);
    return status;
}
