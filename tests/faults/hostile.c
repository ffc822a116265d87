/* Runs the torture workload in hostile environments, on the libraries as they are shipped. */
#include "faults/lifecycles.h"
#include "torture/torture.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    /* A few more descriptors than the busiest rounds of all parts can have open together. */
    FEW_DESCRIPTORS = 64
};

/* How many disturbances have taken effect, in any process. It shows that a test did something. */
static atomic_uint *disturbances;

/* Runs twice: with the default policy and a trace, and with LULL_WAIT=sleep and no trace. */
static void run_workload(struct torture options)
{
    atomic_store(disturbances, 0);
    options.length_ns = 400 * TEST_MS;
    options.seed = test_seed(0) % 1000000 * 4;
    assert_true(torture_run(&options));
    options.seed += 3;
    assert_true(torture_run(&options));
    assert_true(atomic_load(disturbances) >= 2);
}

static lull_event handlers_event;

/* Calls the async-signal-safe functions, whatever lull was doing on this thread. */
static void on_signal(int signal)
{
    (void)signal;
    atomic_fetch_add(disturbances, 1);
    lull_event_notify(&handlers_event);
    CHECK(lull_event_wait(&handlers_event, test_always, NULL, 0) == 0);
}

static void prepare_for_signals(void)
{
    CHECK(lull_event_init(&handlers_event, 0) == 0);
    test_on_signal(on_signal);
}

static void signal_thread(pid_t thread, void *process)
{
    CHECK(tgkill(*(pid_t *)process, thread, SIGUSR1) == 0 || errno == ESRCH);
}

static void signal_all(const pid_t ranks[TORTURE_RANKS], uint64_t *random)
{
    pid_t rank = ranks[test_below(random, 2) * test_below(random, TORTURE_RANKS)];
    torture_each_thread(rank, signal_thread, &rank);
    test_sleep(test_below(random, 300 * TEST_US));
}

static void a_storm_of_signals(void **state)
{
    (void)state;
    /* This handler catches signals that arrive before a rank has installed its own. */
    test_on_signal(NULL);
    run_workload((struct torture){.prepare = prepare_for_signals, .disturb = signal_all});
}

static void stop_and_continue(const pid_t ranks[TORTURE_RANKS], uint64_t *random)
{
    pid_t rank = ranks[test_below(random, TORTURE_RANKS)];
    CHECK(kill(rank, SIGSTOP) == 0);
    test_sleep(test_below(random, test_below(random, 16) == 0 ? 150 * TEST_MS : 2 * TEST_MS));
    CHECK(kill(rank, SIGCONT) == 0);
    atomic_fetch_add(disturbances, 1);
    test_sleep(test_below(random, 4 * TEST_MS));
}

static void being_stopped_and_continued(void **state)
{
    (void)state;
    run_workload((struct torture){.disturb = stop_and_continue});
}

static void move_thread(pid_t thread, void *mask)
{
    CHECK(sched_setaffinity(thread, sizeof(cpu_set_t), mask) == 0 || errno == ESRCH);
}

static void move_a_rank(const pid_t ranks[TORTURE_RANKS], uint64_t *random)
{
    cpu_set_t mask;
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
    for (uint64_t keep = 1 + test_below(random, (uint64_t)CPU_COUNT(&mask));
         (uint64_t)CPU_COUNT(&mask) > keep;) {
        size_t cpu = test_below(random, CPU_SETSIZE);
        CPU_CLR(cpu, &mask);
    }
    torture_each_thread(ranks[test_below(random, TORTURE_RANKS)], move_thread, &mask);
    atomic_fetch_add(disturbances, 1);
    test_sleep(test_below(random, 5 * TEST_MS));
}

static void a_changing_affinity_mask(void **state)
{
    (void)state;
    run_workload((struct torture){.disturb = move_a_rank});
}

static bool enter_own_mounts(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static void probe_mount_permission(void *unused)
{
    (void)unused;
    atomic_store(disturbances, enter_own_mounts());
}

static void fill_a_small_dev_shm(void)
{
    static const char block[4096];
    CHECK(enter_own_mounts() && mount("small", "/dev/shm", "tmpfs", 0, "size=64k") == 0);
    int fd = open("/dev/shm/filler", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    while (write(fd, block, sizeof block) > 0) {
    }
    CHECK(errno == ENOSPC && close(fd) == 0);
    atomic_fetch_add(disturbances, 1);
}

static void a_small_dev_shm_that_is_full(void **state)
{
    (void)state;
    test_in_child(probe_mount_permission, NULL);
    if (!test_is_set(disturbances)) {
        skip();
    }
    run_workload((struct torture){.prepare = fill_a_small_dev_shm});
}

static void lower_limits(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){FEW_DESCRIPTORS, FEW_DESCRIPTORS}) == 0);
    atomic_fetch_add(disturbances, 1);
}

static void a_low_descriptor_limit(void **state)
{
    (void)state;
    run_workload((struct torture){.prepare = lower_limits});
}

static void drop_privileges(void)
{
    if (geteuid() == 0) {
        CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
        /* Changing the user has reset both. */
        CHECK(prctl(PR_SET_DUMPABLE, 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    }
    CHECK(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}) == 0);
    atomic_fetch_add(disturbances, 1);
}

static void an_unprivileged_user(void **state)
{
    (void)state;
    run_workload((struct torture){.prepare = drop_privileges});
}

#define REFUSE(number, error)                                                                      \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),                                             \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))

/* Makes some system calls fail with `error`, in all of the process's threads at once. */
static void forbid(unsigned error)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        /* An io_uring that already exists keeps working. */
        REFUSE(SYS_io_uring_setup, error),
        REFUSE(SYS_membarrier, error),
        REFUSE(SYS_pidfd_getfd, error),
        REFUSE(SYS_pidfd_open, error),
        REFUSE(SYS_process_vm_readv, error),
        REFUSE(SYS_process_vm_writev, error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {TEST_COUNT(steps), steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
    CHECK(syscall(SYS_membarrier, 0, 0, 0) < 0 && errno == (int)error);
    atomic_fetch_add(disturbances, 1);
}

/* Container runtimes differ in the error that they give. */
static void forbid_from_the_start(void)
{
    forbid(getenv("LULL_TRACE") != NULL ? EPERM : ENOSYS);
}

static void a_seccomp_filter(void **state)
{
    (void)state;
    run_workload((struct torture){.prepare = forbid_from_the_start});
}

static void forbid_later(void)
{
    static bool has_forbidden;
    test_sleep(100 * TEST_MS);
    if (!has_forbidden) {
        has_forbidden = true;
        forbid(EPERM);
    }
}

static void a_seccomp_filter_that_comes_in_mid_run(void **state)
{
    (void)state;
    run_workload((struct torture){.background = forbid_later});
}

static void use_lull_in_child(void *unused)
{
    (void)unused;
    test_setenv("LULL_JOB", NULL);
    test_setenv("LULL_RANK", NULL);
    test_setenv("LULL_SIZE", NULL);
    test_setenv("LULL_TRACE", NULL);
    use_everything();
    atomic_fetch_add(disturbances, 1);
}

static void fork_a_child(void)
{
    test_in_child(use_lull_in_child, NULL);
}

static void forking_children_that_use_every_part(void **state)
{
    (void)state;
    run_workload((struct torture){.background = fork_a_child});
}

int main(int argc, char **argv)
{
    disturbances = test_shared_create(sizeof *disturbances);
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_storm_of_signals),
        cmocka_unit_test(being_stopped_and_continued),
        cmocka_unit_test(a_changing_affinity_mask),
        cmocka_unit_test(a_small_dev_shm_that_is_full),
        cmocka_unit_test(a_low_descriptor_limit),
        cmocka_unit_test(an_unprivileged_user),
        cmocka_unit_test(a_seccomp_filter),
        cmocka_unit_test(a_seccomp_filter_that_comes_in_mid_run),
        cmocka_unit_test(forking_children_that_use_every_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
