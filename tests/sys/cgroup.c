/* CPU quotas in fake cgroup trees, and the usable CPUs of a simulated machine. */
#include "support/support.h"

#include "sys/cgroup.h"

#include <lull/base.h>

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#define PROC_MOUNT "22 1 0:21 / /proc rw,nosuid shared:12 - proc proc rw\n"
#define V2_MOUNT                                                                                   \
    "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n"

static size_t allowed_cpus = 224;

/* The kernel refuses a mask that is smaller than its own. */
TEST_WRAP(int, sched_getaffinity, (pid_t thread, size_t size, cpu_set_t *mask))
{
    (void)thread;
    if (size * 8 < allowed_cpus) {
        errno = EINVAL;
        return -1;
    }
    CPU_ZERO_S(size, mask);
    for (size_t cpu = 0; cpu < allowed_cpus; cpu++) {
        CPU_SET_S(cpu, size, mask);
    }
    return 0;
}

static struct lull_quota read_quota(void)
{
    static struct lull_cgroup_scratch scratch;
    memset(&scratch, 'x', sizeof scratch);
    return lull_cgroup_quota(&scratch);
}

static void write_proc_files(const char *membership, const char *mounts)
{
    test_sysroot_write("proc/self/cgroup", "%s", membership);
    test_sysroot_write("proc/self/mountinfo", "%s", mounts);
}

static void write_in(const char *folder, const char *name, const char *text)
{
    char path[512];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    test_sysroot_write(path, "%s\n", text);
}

static void limit_v1(const char *folder, const char *quota, const char *period)
{
    write_in(folder, "cpu.cfs_quota_us", quota);
    write_in(folder, "cpu.cfs_period_us", period);
}

static void what_cannot_be_read_is_no_quota(void **state)
{
    (void)state;
    assert_int_equal(read_quota().millicpus, 0);
    write_proc_files("0::/a\n", PROC_MOUNT);
    assert_int_equal(read_quota().millicpus, 0);
    write_proc_files("0::/a\n", V2_MOUNT);
    const char *texts[] = {"", "max 100000", "max", "50000", "50000 0", "-1 100000", "lots of it"};
    for (size_t index = 0; index < TEST_COUNT(texts); index++) {
        write_in("sys/fs/cgroup/a", "cpu.max", texts[index]);
        assert_int_equal(read_quota().millicpus, 0);
    }
    assert_int_equal(lull_usable_cpus(), 224);
}

static void usable_cpus_follow_the_quota_and_the_mask(void **state)
{
    (void)state;
    const struct {
        const char *limit;
        size_t allowed;
        unsigned usable;
    } cases[] = {{"1000 1000000", 224, 1},         {"100000 100000", 224, 1},
                 {"100001 100000", 224, 2},        {"25000 10000", 224, 3},
                 {"800000 100000", 4, 4},          {"max 100000", 2048, 2048},
                 {"17592186044415 1000", 224, 224}};
    write_proc_files("0::/\n", PROC_MOUNT V2_MOUNT);
    for (size_t index = 0; index < TEST_COUNT(cases); index++) {
        write_in("sys/fs/cgroup", "cpu.max", cases[index].limit);
        allowed_cpus = cases[index].allowed;
        assert_int_equal(lull_usable_cpus(), cases[index].usable);
    }
}

static void the_smallest_quota_of_all_ancestors_counts(void **state)
{
    (void)state;
    const char *levels[] = {"sys/fs/cgroup", "sys/fs/cgroup/a", "sys/fs/cgroup/a/b.slice",
                            "sys/fs/cgroup/a/b.slice/c"};
    /* These are not ancestors, so their limits must be ignored. */
    const char *others[] = {"sys/fs", "sys/fs/cgroup/a/b", "sys/fs/cgroup/a/b.slice/c/d"};
    for (size_t index = 0; index < TEST_COUNT(others); index++) {
        write_in(others[index], "cpu.max", "1000 1000000");
        limit_v1(others[index], "1000", "1000000");
    }
    uint64_t random = test_seed(0);
    for (int round = 0; round < 40; round++) {
        bool v1 = round % 2 == 0;
        write_proc_files(v1 ? "3:cpu:/a/b.slice/c\n" : "0::/a/b.slice/c\n",
                         v1 ? "30 23 0:26 / /sys/fs/cgroup rw - cgroup cgroup rw,cpu\n" : V2_MOUNT);
        unsigned smallest = 0;
        for (size_t level = 0; level < TEST_COUNT(levels); level++) {
            unsigned millicpus =
                (unsigned)(test_below(&random, 2) * (10 + test_below(&random, 9000)));
            unsigned period_ms = 1 + (unsigned)test_below(&random, 1000);
            char quota[16];
            char period[16];
            char both[32];
            (void)snprintf(quota, sizeof quota, "%u", millicpus * period_ms);
            (void)snprintf(period, sizeof period, "%u", 1000 * period_ms);
            (void)snprintf(both, sizeof both, "%s %s", millicpus != 0 ? quota : "max", period);
            write_in(levels[level], "cpu.max", v1 ? "1000 1000000" : both);
            limit_v1(levels[level], millicpus != 0 ? quota : "-1", v1 ? period : "1");
            smallest =
                millicpus != 0 && (smallest == 0 || millicpus < smallest) ? millicpus : smallest;
        }
        assert_int_equal(read_quota().millicpus, smallest);
    }
}

static void on_a_hybrid_system_the_cpu_controller_decides(void **state)
{
    (void)state;
    const char *mounts = "29 23 0:25 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                         "31 23 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                         "32 23 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n";
    write_in("cg/unified/job", "cpu.max", "100000 100000");
    limit_v1("cg/cpuset/job", "200000", "100000");
    limit_v1("cg/cpu,cpuacct/job", "300000", "100000");
    write_proc_files("5:cpuset:/other\n4:cpu,cpuacct:/job\n1:name=systemd:/other\n0::/job\n",
                     mounts);
    assert_int_equal(read_quota().millicpus, 3000);
    write_proc_files("0::/job\n4:cpuacct,cpu:/job", mounts);
    assert_int_equal(read_quota().millicpus, 3000);
    write_proc_files("5:cpuset:/other\n0::/job\n1:name=cpu:/other\n", mounts);
    assert_int_equal(read_quota().millicpus, 1000);
}

static void a_containers_mount_hides_the_start_of_the_path(void **state)
{
    (void)state;
    const char *mounts = "8 1 0:28 /docker/ab /wrong ro - cgroup cgroup rw,cpu\n"
                         "9 1 0:28 /docker/abc /cg/cpu ro master:9 - cgroup cgroup rw,cpu\n";
    limit_v1("wrong", "1000", "100000");
    limit_v1("cg/cpu", "150000", "100000");
    limit_v1("cg/cpu/inner", "50000", "100000");
    write_proc_files("4:cpu:/docker/abc\n", mounts);
    assert_int_equal(read_quota().millicpus, 1500);
    write_proc_files("4:cpu:/docker/abc/inner\n", mounts);
    assert_int_equal(read_quota().millicpus, 500);
    write_proc_files("4:cpu:/elsewhere\n", mounts);
    assert_int_equal(read_quota().millicpus, 0);
}

/* mountinfo escapes its paths, and /proc/self/cgroup does not. */
static void paths_may_hold_spaces_colons_and_backslashes(void **state)
{
    (void)state;
    write_proc_files("0::/my pod/a\\x2db:c\\040.scope\n",
                     "9 1 0:28 /my\\040pod /c\\040g\\011\\134040 rw - cgroup2  rw\n");
    write_in("c g\t\\040/a\\x2db:c\\040.scope", "cpu.max", "25000 100000");
    assert_int_equal(read_quota().millicpus, 250);
}

static void long_lines_and_many_mounts_are_skipped(void **state)
{
    (void)state;
    write_proc_files("0::/\n", "");
    write_in("sys/fs/cgroup", "cpu.max", "200000 100000");
    write_in("wrong", "cpu.max", "1000 100000");
    /* Move the wanted line across the end of the reader's buffer at every offset. */
    for (int width = 1;
         width<4 * LULL_CGROUP_PATH_BYTES + 200; width += width % LULL_CGROUP_PATH_BYTES> 3950
             ? 1
             : 97) {
        test_sysroot_write("proc/self/mountinfo",
                           "1 1 0:1 / / rw - overlay overlay lowerdir=%0*d 1 0:1 / /wrong rw - "
                           "cgroup2 none rw\n" V2_MOUNT PROC_MOUNT,
                           width, 0);
        assert_int_equal(read_quota().millicpus, 2000);
    }
    for (int width = LULL_CGROUP_PATH_BYTES - 40; width < LULL_CGROUP_PATH_BYTES + 4; width++) {
        test_sysroot_write("proc/self/cgroup", "0::/%0*d\n", width, 0);
        assert_true(read_quota().millicpus % 2000 == 0);
    }
}

static void throttles_add_up_and_usage_is_the_tightest_levels(void **state)
{
    (void)state;
    write_proc_files("0::/a/b\n", V2_MOUNT);
    write_in("sys/fs/cgroup", "cpu.stat", "usage_usec 900\nnr_throttled 100");
    write_in("sys/fs/cgroup/a", "cpu.max", "100000 100000");
    write_in("sys/fs/cgroup/a", "cpu.stat",
             "usage_usec 70\nuser_usec 5\nnr_periods 50\nnr_throttled 3\nthrottled_usec 8");
    write_in("sys/fs/cgroup/a/b", "cpu.max", "200000 100000");
    write_in("sys/fs/cgroup/a/b", "cpu.stat", "usage_usec 20\nnr_throttled 4");
    assert_int_equal(read_quota().throttles, 7);
    assert_int_equal(read_quota().usage_ns, 70000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(what_cannot_be_read_is_no_quota),
        TEST_WITH_SYSROOT(usable_cpus_follow_the_quota_and_the_mask),
        TEST_WITH_SYSROOT(the_smallest_quota_of_all_ancestors_counts),
        TEST_WITH_SYSROOT(on_a_hybrid_system_the_cpu_controller_decides),
        TEST_WITH_SYSROOT(a_containers_mount_hides_the_start_of_the_path),
        TEST_WITH_SYSROOT(paths_may_hold_spaces_colons_and_backslashes),
        TEST_WITH_SYSROOT(long_lines_and_many_mounts_are_skipped),
        TEST_WITH_SYSROOT(throttles_add_up_and_usage_is_the_tightest_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
