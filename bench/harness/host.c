/* Finds the machine's CPUs with hwloc, binds threads to them, and describes the machine. */
#include "harness/host.h"

#include "harness/participant/util.h"
#include "sys/cgroup.h"
#include "sys/settings.h"

#include <lull/lull.h>

#include <err.h>
#include <errno.h>
#include <hwloc.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    /* The kernel's numbers of the usable CPUs, in the order that host_bind() describes. */
    unsigned *cpus;
    unsigned count;
    unsigned highest;
    unsigned cores;
    double quota;
    char model[128];
} host;

static void list_cpus(hwloc_topology_t topology)
{
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    unsigned total = (unsigned)hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    host.cores = hwloc_get_nbobjs_by_depth(topology, depth);
    host.highest = (unsigned)hwloc_bitmap_last(hwloc_topology_get_topology_cpuset(topology));
    host.cpus = bench_allocate(total, sizeof *host.cpus);
    for (unsigned sibling = 0; sibling < total && host.count < total; sibling++) {
        for (unsigned i = 0; i < host.cores; i++) {
            hwloc_obj_t core = hwloc_get_obj_by_depth(topology, depth, i);
            hwloc_obj_t cpu =
                hwloc_get_obj_inside_cpuset_by_type(topology, core->cpuset, HWLOC_OBJ_PU, sibling);
            if (cpu != NULL)
                host.cpus[host.count++] = cpu->os_index;
        }
    }
}

static void find_cpu_model(hwloc_topology_t topology)
{
    const char *model = NULL;
    hwloc_obj_t object = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0);
    for (; object != NULL && model == NULL; object = object->parent)
        model = hwloc_obj_get_info_by_name(object, "CPUModel");
    (void)snprintf(host.model, sizeof host.model, "%s", model != NULL ? model : "unknown");
}

void host_init(void)
{
    hwloc_topology_t topology = NULL;
    unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING;
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_set_flags(topology, flags) != 0 ||
        hwloc_topology_load(topology) != 0)
        err(EXIT_FAILURE, "cannot find the CPUs");
    list_cpus(topology);
    find_cpu_model(topology);
    hwloc_topology_destroy(topology);

    static struct lull_cgroup_scratch scratch;
    double quota = (double)lull_cgroup_quota(&scratch).millicpus / 1000;
    host.quota = quota < host.count ? quota : 0;

    /*
     * An ignored SIGCHLD can be inherited, and would make waitpid() lose the children's statuses.
     */
    (void)signal(SIGCHLD, SIG_DFL);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

unsigned host_cpus(void)
{
    return host.count;
}

double host_quota(void)
{
    return host.quota;
}

void host_bind(pid_t thread, unsigned first, unsigned count)
{
    size_t size = CPU_ALLOC_SIZE(host.highest + 1);
    cpu_set_t *set = bench_allocate(1, size);
    for (unsigned i = first; i < first + count; i++)
        CPU_SET_S(host.cpus[i % host.count], size, set);
    /* ESRCH means that the participant has died, which its next trial will report. */
    if (sched_setaffinity(thread, size, set) != 0 && errno != ESRCH)
        err(EXIT_FAILURE, "cannot bind a thread to its CPUs");
    free(set);
}

void host_kill_and_wait(pid_t child, int signal)
{
    kill(child, signal);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
}

uint64_t host_stolen_ns(void)
{
    /*
     * The first line is "cpu USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ STEAL ...", in clock ticks.
     */
    char line[256] = "";
    FILE *file = fopen("/proc/stat", "re");
    if (file == NULL)
        return 0;
    char *field = fgets(line, sizeof line, file) != NULL ? strchr(line, ' ') : NULL;
    (void)fclose(file);
    uint64_t ticks = 0;
    for (int i = 0; field != NULL && i < 8; i++)
        ticks = strtoull(field, &field, 10);
    return ticks *
           (BENCH_SECOND / (uint64_t)(sysconf(_SC_CLK_TCK) * sysconf(_SC_NPROCESSORS_ONLN)));
}

static json_t *describe_settings(void)
{
    json_t *settings = json_object();
    for (enum lull_setting_id id = 0; id < LULL_SETTING_COUNT; id++) {
        const char *text = lull_setting_text(id);
        if (text != NULL)
            json_object_set_new(settings, lull_setting_describe(id)->name, json_string(text));
    }
    return settings;
}

json_t *host_describe(void)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack("{ss* si si so ss* ss* ss ss ss so}", "cpu", host.model, "cpus",
                     (int)host.count, "cores", (int)host.cores, "quota",
                     host.quota > 0 ? json_real(host.quota) : json_null(), "architecture",
                     system.machine, "kernel", system.release, "compiler", __VERSION__, "lull",
                     lull_version(), "clock", lull_clock_name(), "settings", describe_settings());
}
