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
#define QUOTA_NS (CGROUP_QUOTA_CPUS * PERIOD_NS)
/* The kernel brings a running task's time up to date at each of its ticks. */
#define TICK_NS (4 * BENCH_MS)

enum {
    MOST_MEMBERS = 2 * CGROUP_QUOTA_CPUS
};

/* In the order of making. A folder has no text. The rest of /sys shows through, as a link. */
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
    char *outer_root; /* the user's own LULL_SYSROOT */
    pid_t accountant;
    _Atomic pid_t *members;
} made_up;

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
    rmdir(made_up.root);
}

static uint64_t read_usage(void)
{
    uint64_t usage = 0;
    for (size_t i = 0; i < MOST_MEMBERS; i++) {
        pid_t member = atomic_load_explicit(&made_up.members[i], memory_order_relaxed);
        clockid_t clock;
        if (member != 0 && clock_getcpuclockid(member, &clock) == 0)
            usage += bench_clock(clock);
    }
    return usage;
}

static void keep_accounts(int root, const sigset_t *endings)
{
    uint64_t usage = 0;
    uint64_t usage_at_period = 0;
    uint64_t period_end = bench_now() + PERIOD_NS;
    uint64_t periods = 0;
    uint64_t throttled = 0;
    while (sigtimedwait(endings, NULL, &(struct timespec){.tv_nsec = TICK_NS}) < 0) {
        uint64_t reading = read_usage();
        usage = reading > usage ? reading : usage;
        if (bench_now() >= period_end) {
            periods++;
            throttled += usage - usage_at_period >= QUOTA_NS;
            usage_at_period = usage;
            period_end += PERIOD_NS;
        }
        char text[WORDS_LINE_BYTES] = "";
        words_append(text, sizeof text,
                     "usage_usec %" PRIu64 "\nnr_periods %" PRIu64 "\nnr_throttled %" PRIu64 "\n",
                     usage / BENCH_US, periods, throttled);
        /* An exchange, since renaming over a file makes ext4 write it to the disk. */
        unlinkat(root, "next", 0);
        if (!write_file(root, "next", text) ||
            renameat2(root, "next", root, "cgroup/cpu.stat", RENAME_EXCHANGE) != 0)
            warn("cannot keep %s/cgroup/cpu.stat up to date", made_up.root);
    }
}

static int make_root(void)
{
    const char *folder = getenv("TMPDIR");
    made_up.root[0] = '\0';
    words_append(made_up.root, sizeof made_up.root, "%s/lull-bench-XXXXXX",
                 folder != NULL && *folder != '\0' ? folder : "/tmp");
    int root = mkdtemp(made_up.root) != NULL ? open(made_up.root, O_DIRECTORY | O_CLOEXEC) : -1;
    if (root < 0 || !make_tree(root))
        err(EXIT_FAILURE, "cannot make up a cgroup tree in %s", made_up.root);
    return root;
}

void cgroup_make_up(void)
{
    /* Held back until there is an accountant to remove the tree, which then takes them itself. */
    sigset_t endings;
    sigset_t before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGHUP);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGQUIT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, &before);

    int root = make_root();
    made_up.members = bench_map_shared(MOST_MEMBERS * sizeof *made_up.members);
    made_up.accountant = host_fork(SIGTERM);
    if (made_up.accountant == 0) {
        keep_accounts(root, &endings);
        remove_tree(root);
        _exit(EXIT_SUCCESS);
    }
    close(root);
    sigprocmask(SIG_SETMASK, &before, NULL);

    const char *outer = getenv("LULL_SYSROOT");
    made_up.outer_root = outer != NULL ? strdup(outer) : NULL;
    setenv("LULL_SYSROOT", made_up.root, 1);
}

void cgroup_admit(const pid_t *processes, unsigned count)
{
    for (unsigned i = 0; i < count && i < MOST_MEMBERS; i++)
        atomic_store_explicit(&made_up.members[i], processes[i], memory_order_relaxed);
}

void cgroup_remove(void)
{
    host_end(made_up.accountant, SIGTERM);
    munmap((void *)made_up.members, MOST_MEMBERS * sizeof *made_up.members);
    if (made_up.outer_root != NULL)
        setenv("LULL_SYSROOT", made_up.outer_root, 1);
    else
        unsetenv("LULL_SYSROOT");
    free(made_up.outer_root);
}
