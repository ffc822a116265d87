/*
 * A program for the tests to trace. Its arguments are steps, each a word with at most one value,
 * and it prints "done" after the last.
 */
#include "support/support.h"

#include "sys/futex.h"
#include "trace/trace.h"

#include <lull/lull.h>

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **rest;
static _Atomic off_t disk_bytes = INT64_MAX;
static atomic_bool disk_hangs;
static atomic_uint writes;

/* Behaves like a full disk: it writes what fits, and the next write fails. */
TEST_WRAP(ssize_t, pwrite, (int fd, const void *bytes, size_t size, off_t offset))
{
    while (disk_hangs) {
        test_sleep(TEST_MS);
    }
    off_t room = disk_bytes - offset;
    if (room <= 0) {
        errno = ENOSPC;
        return -1;
    }
    ssize_t wrote = TEST_REAL(pwrite)(fd, bytes, size < (size_t)room ? size : (size_t)room, offset);
    writes++;
    return wrote;
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static void create(const char *unused)
{
    (void)unused;
    lull_event event;
    if (lull_event_init(&event, 0) < 0) {
        fprintf(stderr, "%s\n", lull_last_error());
        exit(EXIT_FAILURE);
    }
}

static void record_task(const char *name)
{
    uint64_t now = lull_now();
    lull_trace_task(
        &(struct lull_trace_task){.kind = name, .name = name, .start = now, .end = now});
}

static void record_tasks(const char *count)
{
    for (long index = 0; index < number(count); index++) {
        record_task("filler");
    }
}

static void read_counts(const struct lull_trace_probe *probe, void *arg)
{
    (void)arg;
    char names[40][sizeof "a_rather_long_name_00"];
    struct lull_trace_count counts[TEST_COUNT(names)];
    for (unsigned index = 0; index < TEST_COUNT(names); index++) {
        (void)snprintf(names[index], sizeof names[index], "a_rather_long_name_%u", index);
        counts[index] = (struct lull_trace_count){names[index], index};
    }
    lull_trace_counters(probe, counts, TEST_COUNT(counts));
}

static void record_each(const char *unused)
{
    (void)unused;
    struct lull_trace_probe probe = {.part = "part", .read = read_counts};
    uint64_t now = lull_now();
    lull_trace_probe_add(&probe);
    lull_trace_rank(2, 5);
    lull_trace_throttle(&probe, now, true);
    lull_trace_task(&(struct lull_trace_task){"kind", "name", now, now + 1500, 1, 2, 3, 4, 5, 6, 7,
                                              -8, 9, true, true});
    lull_trace_pause(now + 2000, now + 3000);
    lull_trace_stop(&(struct lull_trace_stop){now + 4000, now + 4001, now + 4003, now + 4006, 4, 5,
                                              6, "late", true, false});
    lull_trace_wait(NULL, now + 5000, now + 6000, 900, true);
    lull_trace_regime(now + 7000, "sleep", "long waits");
    lull_trace_throttle(&probe, now + 8000, false);
    lull_trace_probe_remove(&probe);
}

static void set_disk(const char *state)
{
    disk_hangs = strcmp(state, "hangs") == 0;
    disk_bytes = disk_hangs || strcmp(state, "works") == 0 ? INT64_MAX : number(state);
}

/* Each iteration of the trace writer makes at least one write, and at most three. */
static void await_writing(const char *unused)
{
    (void)unused;
    test_await(&writes, writes + 8);
}

static void take_steps(void *unused);

static atomic_uint writer_is_held;
static atomic_uint has_forked;

static void hold_writer(const struct lull_trace_probe *probe, void *unused)
{
    (void)probe;
    (void)unused;
    writer_is_held = 1;
    test_await(&has_forked, 1);
}

/*
 * The fork comes while the trace writer is in a probe, with the probes' lock held. Anywhere else it
 * might hold a lock of ASan's allocator, which gcc 12's ASan does not release in a child.
 */
static void fork_rest(const char *unused)
{
    (void)unused;
    struct lull_trace_probe probe = {.part = "part", .read = hold_writer};
    lull_trace_probe_add(&probe);
    test_await(&writer_is_held, 1);
    pid_t child = test_fork(take_steps, NULL);
    has_forked = 1;
    lull_trace_probe_remove(&probe);
    test_reap(child);
    rest += strcmp(*rest, "exit") == 0;
    while (strcmp(rest[-1], "exit") != 0) {
        rest++;
    }
}

static void exit_now(const char *unused)
{
    (void)unused;
    exit(EXIT_SUCCESS);
}

static void exec_rest(const char *unused)
{
    (void)unused;
    execv("/proc/self/exe", rest - 1);
    abort();
}

static void die(const char *unused)
{
    (void)unused;
    CHECK(raise(SIGKILL) == 0);
}

static void *outlive(void *unused)
{
    await_writing(NULL);
    record_task("survivor");
    return unused;
}

static void end_main_thread(const char *unused)
{
    (void)unused;
    pthread_detach(test_thread_start(outlive, NULL));
    pthread_exit(NULL);
}

/* Acts like a daemon that closes every descriptor and then opens its own files. */
static void reuse_descriptors(const char *path)
{
    int own = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(own > STDERR_FILENO && write(own, "mine", 4) == 4);
    for (int fd = STDERR_FILENO + 1; fd < 64; fd++) {
        if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY && fd != own) {
            CHECK(dup2(own, fd) == fd);
        }
    }
}

static void take_signal(const char *unused)
{
    (void)unused;
    sigset_t set;
    int taken = 0;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    CHECK(kill(getpid(), SIGTERM) == 0 && sigwait(&set, &taken) == 0);
}

static void count_threads(const char *unused)
{
    (void)unused;
    printf("%u threads\n", test_count_entries("/proc/self/task") - TEST_UNDER_TSAN);
}

static void compute(const char *milliseconds)
{
    uint64_t end =
        lull_read_clock(CLOCK_THREAD_CPUTIME_ID) + (uint64_t)number(milliseconds) * TEST_MS;
    while (lull_read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
    }
}

static void post_sample(const struct lull_trace_probe *probe, void *sampled)
{
    (void)probe;
    CHECK(sem_post(sampled) == 0);
}

/* Sleeps until a whole sample has been taken. The first to end may have begun before the call. */
static void await_sample(void)
{
    sem_t sampled;
    CHECK(sem_init(&sampled, 0, 0) == 0);
    struct lull_trace_probe probe = {.part = "part", .read = post_sample, .arg = &sampled};
    lull_trace_probe_add(&probe);
    CHECK(sem_wait(&sampled) == 0);
    CHECK(sem_wait(&sampled) == 0);
    lull_trace_probe_remove(&probe);
    CHECK(sem_destroy(&sampled) == 0);
}

static void *work(void *milliseconds)
{
    struct lull_trace_worker worker = {0};
    lull_trace_worker_begin(&worker);
    compute(milliseconds);
    /* The time that a thread has been queued can be read only while it lives. */
    await_sample();
    lull_trace_worker_end(&worker);
    return NULL;
}

/* The application computes for twice as long as the worker, and at the same time. */
static void compute_beside_worker(const char *milliseconds)
{
    pthread_t worker = test_thread_start(work, (void *)milliseconds);
    compute(milliseconds);
    compute(milliseconds);
    test_thread_join(worker);
}

static const struct {
    const char *word;
    bool has_value;
    void (*run)(const char *value);
} steps[] = {
    {"create", false, create},
    {"task", true, record_task},
    {"tasks", true, record_tasks},
    {"each", false, record_each},
    {"disk", true, set_disk},
    {"await", false, await_writing},
    {"fork", false, fork_rest}, /* the child takes the steps up to "exit" */
    {"exit", false, exit_now},
    {"exec", false, exec_rest},
    {"die", false, die},
    {"end-main-thread", false, end_main_thread},
    {"reuse", true, reuse_descriptors},
    {"sigwait", false, take_signal},
    {"threads", false, count_threads},
    {"compute", true, compute_beside_worker},
};

static void take_steps(void *unused)
{
    (void)unused;
    while (*rest != NULL) {
        size_t step = 0;
        while (strcmp(steps[step].word, *rest) != 0) {
            CHECK(++step < TEST_COUNT(steps));
        }
        rest += 1 + steps[step].has_value;
        steps[step].run(rest[-1]);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    rest = argv + 1;
    take_steps(NULL);
    puts("done");
    return EXIT_SUCCESS;
}
