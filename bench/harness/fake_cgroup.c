/* Builds the fake cgroup's files in a temporary folder, and runs the process that updates them. */
#include "harness/fake_cgroup.h"

#include "harness/host.h"
#include "harness/participant/protocol.h"
#include "harness/participant/util.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERIOD_NS (100 * BENCH_MS)
#define QUOTA_NS (FAKE_CGROUP_QUOTA_CPUS * PERIOD_NS)
/* The interval between updates of cpu.stat. The kernel updates it on each scheduler tick. */
#define TICK_NS (4 * BENCH_MS)

enum {
    MAX_MEMBERS = 2 * FAKE_CGROUP_QUOTA_CPUS
};

/*
 * The tree's entries, parents first. An entry without text is a folder. make_tree() adds a link to
 * the real /sys, so that subjects still see the machine's topology.
 */
static const struct {
    const char *path;
    const char *text;
} TREE[] = {
    {"proc", NULL},
    {"proc/self", NULL},
    {"proc/self/cgroup", "0::/\n"},
    {"proc/self/mountinfo", "1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n"},
    {"cgroup", NULL},
    {"cgroup/cpu.max", "100000 100000\n"},
    {"cgroup/cpu.stat", "usage_usec 0\nnr_periods 0\nnr_throttled 0\n"},
};
_Static_assert(QUOTA_NS == 100000 * BENCH_US, "cpu.max must give the quota");

static struct {
    char root[PATH_MAX];
    char *saved_sysroot; /* the user's own LULL_SYSROOT, which is restored afterwards */
    pid_t updater;
    /* The processes whose CPU time is charged. This memory is shared with the updater. */
    _Atomic pid_t *members;
} fake;

static bool write_file(int root, const char *path, const char *text)
{
    int fd = openat(root, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool is_written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    return fd >= 0 && close(fd) == 0 && is_written;
}

static bool make_tree(int root)
{
    for (size_t i = 0; i < BENCH_COUNT(TREE); i++) {
        if (TREE[i].text != NULL ? !write_file(root, TREE[i].path, TREE[i].text)
                                 : mkdirat(root, TREE[i].path, 0700) != 0)
            return false;
    }
    return symlinkat("/sys", root, "sys") == 0;
}

static void remove_tree(int root)
{
    unlinkat(root, "sys", 0);
    unlinkat(root, "next", 0);
    for (size_t i = BENCH_COUNT(TREE); i-- > 0;)
        unlinkat(root, TREE[i].path, TREE[i].text != NULL ? 0 : AT_REMOVEDIR);
    rmdir(fake.root);
}

static uint64_t read_usage(void)
{
    uint64_t usage = 0;
    for (size_t i = 0; i < MAX_MEMBERS; i++) {
        pid_t member = atomic_load_explicit(&fake.members[i], memory_order_relaxed);
        clockid_t clock;
        if (member != 0 && clock_getcpuclockid(member, &clock) == 0)
            usage += bench_clock(clock);
    }
    return usage;
}

/* The updater's loop, which rewrites cpu.stat until one of `exit_signals` arrives. */
static void update_cpu_stat(int root, const sigset_t *exit_signals)
{
    uint64_t usage = 0;
    uint64_t usage_at_period_start = 0;
    uint64_t period_end = bench_now() + PERIOD_NS;
    uint64_t periods = 0;
    uint64_t throttled = 0;
    while (sigtimedwait(exit_signals, NULL, &(struct timespec){.tv_nsec = TICK_NS}) < 0) {
        uint64_t reading = read_usage();
        usage = reading > usage ? reading : usage;
        if (bench_now() >= period_end) {
            periods++;
            throttled += usage - usage_at_period_start >= QUOTA_NS;
            usage_at_period_start = usage;
            period_end += PERIOD_NS;
        }
        char text[PROTOCOL_LINE_BYTES] = "";
        bench_append(text, sizeof text,
                     "usage_usec %" PRIu64 "\nnr_periods %" PRIu64 "\nnr_throttled %" PRIu64 "\n",
                     usage / BENCH_US, periods, throttled);
        /*
         * The files are exchanged because renaming one over the other makes ext4 flush it to disk.
         */
        unlinkat(root, "next", 0);
        if (!write_file(root, "next", text) ||
            renameat2(root, "next", root, "cgroup/cpu.stat", RENAME_EXCHANGE) != 0)
            warn("cannot keep %s/cgroup/cpu.stat up to date", fake.root);
    }
}

static int make_root(void)
{
    bench_make_temp_folder(fake.root, sizeof fake.root);
    int root = open(fake.root, O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || !make_tree(root))
        err(EXIT_FAILURE, "cannot create a fake cgroup in %s", fake.root);
    return root;
}

void fake_cgroup_create(void)
{
    /*
     * These signals stay blocked until the updater exists, so that they cannot leave the tree
     * behind. The updater keeps them blocked, and removes the tree when it receives one.
     */
    sigset_t exit_signals;
    sigset_t old_mask;
    sigemptyset(&exit_signals);
    sigaddset(&exit_signals, SIGHUP);
    sigaddset(&exit_signals, SIGINT);
    sigaddset(&exit_signals, SIGQUIT);
    sigaddset(&exit_signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &exit_signals, &old_mask);

    int root = make_root();
    fake.members = bench_map_shared(MAX_MEMBERS * sizeof *fake.members);
    fake.updater = bench_fork(SIGTERM);
    if (fake.updater == 0) {
        update_cpu_stat(root, &exit_signals);
        remove_tree(root);
        _exit(EXIT_SUCCESS);
    }
    close(root);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);

    const char *sysroot = getenv("LULL_SYSROOT");
    fake.saved_sysroot = sysroot != NULL ? strdup(sysroot) : NULL;
    setenv("LULL_SYSROOT", fake.root, 1);
}

void fake_cgroup_add_processes(const pid_t *processes, unsigned count)
{
    for (unsigned i = 0; i < count && i < MAX_MEMBERS; i++)
        atomic_store_explicit(&fake.members[i], processes[i], memory_order_relaxed);
}

void fake_cgroup_remove(void)
{
    host_kill_and_wait(fake.updater, SIGTERM);
    munmap((void *)fake.members, MAX_MEMBERS * sizeof *fake.members);
    if (fake.saved_sysroot != NULL)
        setenv("LULL_SYSROOT", fake.saved_sysroot, 1);
    else
        unsetenv("LULL_SYSROOT");
    free(fake.saved_sysroot);
}
