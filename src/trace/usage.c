/*
 * Samples the process's CPU usage. CPU time comes from the kernel's clocks, which keep counting the
 * time of threads that have exited. Time spent queued for a CPU is available only in the schedstat
 * file of each living thread, so it is accumulated from one sample to the next.
 */
#include "trace/usage.h"

#include "clock/clock.h"
#include "sys/scheduler.h"
#include "sys/thread.h"
#include "trace/counters.h"
#include "trace/events.h"
#include "trace/format.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREAD_NAME_BYTES = 16,
    INITIAL_CAPACITY = 64
};

struct thread {
    pid_t id;
    bool is_worker;
    uint64_t queued_ns;
    char name[THREAD_NAME_BYTES];
};

struct snapshot {
    struct thread *threads; /* sorted by id */
    size_t count;
    size_t capacity;
};

static LULL_THREAD_LOCAL bool is_worker;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lull_trace_worker *workers;
static uint64_t ended_workers_ns;

static struct {
    struct snapshot snapshot;
    uint64_t initial_process_ns;
    uint64_t initial_waiting_ns;
    uint64_t application_queued_ns;
    uint64_t workers_queued_ns;
    bool has_schedstat; /* a kernel can be built without schedstat */
} usage;

void lull_usage_add_waiting(uint64_t cpu_ns)
{
    if (!is_worker) {
        lull_count(LULL_COUNTER_WAITING_CPU_NS, cpu_ns);
    }
}

void lull_trace_worker_begin(struct lull_trace_worker *worker)
{
    if (!lull_tracing() || pthread_getcpuclockid(pthread_self(), &worker->clock) != 0) {
        return;
    }
    is_worker = true;
    worker->thread = lull_thread_id();
    pthread_mutex_lock(&mutex);
    worker->next = workers;
    workers = worker;
    pthread_mutex_unlock(&mutex);
}

void lull_trace_worker_end(struct lull_trace_worker *worker)
{
    if (!is_worker) {
        return;
    }
    pthread_mutex_lock(&mutex);
    struct lull_trace_worker **link = &workers;
    while (*link != worker) {
        link = &(*link)->next;
    }
    *link = worker->next;
    ended_workers_ns += lull_read_clock(worker->clock);
    pthread_mutex_unlock(&mutex);
    is_worker = false;
}

/* Reads a thread's file in the real /proc, ignoring LULL_SYSROOT. Returns 0 on an error. */
static size_t read_thread_file(pid_t id, const char *file, char *text, size_t size)
{
    char path[sizeof "/proc/self/task/2147483647/schedstat" + 1];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/%s", id, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd >= 0 ? read(fd, text, size - 1) : 0;
    if (fd >= 0) {
        close(fd);
    }
    size_t length = got > 0 ? (size_t)got : 0;
    text[length] = '\0';
    return length;
}

static bool read_thread(pid_t id, struct thread *thread)
{
    char text[sizeof "18446744073709551615 " * 3];
    *thread = (struct thread){.id = id};
    size_t length = read_thread_file(id, "comm", text, sizeof text);
    if (length == 0) {
        return false;
    }
    /* Drop the newline. */
    memcpy(thread->name, text, lull_min(length, sizeof thread->name) - 1);
    read_thread_file(id, "schedstat", text, sizeof text);
    const char *second = strchr(text, ' ');
    if (second != NULL) {
        thread->queued_ns = strtoull(second, NULL, 10);
        usage.has_schedstat = true;
    }
    return true;
}

static int compare_ids(const void *first, const void *second)
{
    return ((const struct thread *)first)->id - ((const struct thread *)second)->id;
}

static struct thread *find(const struct snapshot *snapshot, pid_t id)
{
    const struct thread key = {.id = id};
    return snapshot->count > 0
               ? bsearch(&key, snapshot->threads, snapshot->count, sizeof key, compare_ids)
               : NULL;
}

static bool add_thread(pid_t id, void *arg)
{
    struct snapshot *snapshot = arg;
    if (snapshot->count == snapshot->capacity) {
        snapshot->capacity = lull_max(2 * snapshot->capacity, INITIAL_CAPACITY);
        struct thread *grown = reallocarray(snapshot->threads, snapshot->capacity, sizeof *grown);
        if (grown == NULL) {
            snapshot->count = 0;
            return false;
        }
        snapshot->threads = grown;
    }
    snapshot->count += read_thread(id, &snapshot->threads[snapshot->count]);
    return true;
}

/* Reads every thread of the process. The snapshot is empty if that fails. */
static struct snapshot take_snapshot(void)
{
    struct snapshot snapshot = {0};
    lull_scheduler_list(add_thread, &snapshot);
    if (snapshot.count > 0) {
        qsort(snapshot.threads, snapshot.count, sizeof *snapshot.threads, compare_ids);
    }
    return snapshot;
}

/* Marks the workers in the snapshot. Returns the CPU time of all workers, past and present. */
static uint64_t mark_workers(const struct snapshot *snapshot)
{
    pthread_mutex_lock(&mutex);
    uint64_t total = ended_workers_ns;
    for (const struct lull_trace_worker *worker = workers; worker != NULL; worker = worker->next) {
        total += lull_read_clock(worker->clock);
        struct thread *thread = find(snapshot, worker->thread);
        if (thread != NULL) {
            thread->is_worker = true;
        }
    }
    pthread_mutex_unlock(&mutex);
    return total;
}

/*
 * Excludes io_uring's kernel threads and trace writers. There can be two writers, because the MPI
 * preload has a trace of its own.
 */
static bool is_program_thread(const struct thread *thread)
{
    return strncmp(thread->name, "iou-", strlen("iou-")) != 0 &&
           strcmp(thread->name, LULL_TRACE_THREAD_NAME) != 0;
}

/*
 * Makes `snapshot` the current one. It records the names of new and renamed threads, and if
 * `adds_time` is set it adds the time that threads have been queued since the previous snapshot.
 */
static void replace_snapshot(struct snapshot snapshot, bool adds_time)
{
    if (snapshot.count == 0) {
        free(snapshot.threads);
        return;
    }
    for (struct thread *thread = snapshot.threads; thread != snapshot.threads + snapshot.count;
         thread++) {
        const struct thread *before = find(&usage.snapshot, thread->id);
        if (before == NULL || strcmp(before->name, thread->name) != 0) {
            lull_format_thread(thread->id, thread->name);
        }
        if (before != NULL) {
            thread->queued_ns = lull_max(thread->queued_ns, before->queued_ns);
            thread->is_worker |= before->is_worker;
        }
        if (adds_time && is_program_thread(thread)) {
            *(thread->is_worker ? &usage.workers_queued_ns : &usage.application_queued_ns) +=
                thread->queued_ns - (before != NULL ? before->queued_ns : 0);
        }
    }
    struct thread *old = usage.snapshot.threads;
    usage.snapshot = snapshot;
    /* A forked child frees `usage.snapshot`, so that must never point to freed memory. */
    atomic_signal_fence(memory_order_seq_cst);
    free(old);
}

static size_t count_program_threads(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (size_t index = 0; index < snapshot->count; index++) {
        count += is_program_thread(&snapshot->threads[index]);
    }
    return count;
}

/* The main thread stays listed in /proc, as a zombie, after it has called pthread_exit(). */
static bool main_thread_has_ended(void)
{
    char text[sizeof "2147483647 () Z " + THREAD_NAME_BYTES];
    read_thread_file(getpid(), "stat", text, sizeof text);
    const char *after_name = strrchr(text, ')');
    return after_name != NULL && strncmp(after_name, ") Z", 3) == 0;
}

static void write_totals(uint64_t now, uint64_t workers_ns, uint64_t tracing_ns)
{
    uint64_t process_ns =
        lull_sub_time(lull_read_clock(CLOCK_PROCESS_CPUTIME_ID), usage.initial_process_ns);
    uint64_t others_ns = lull_sub_time(process_ns, workers_ns + tracing_ns);
    uint64_t waiting_ns = lull_min(lull_waiting_cpu_ns() - usage.initial_waiting_ns, others_ns);
    const struct lull_trace_count counts[] = {
        {"application_ns", others_ns - waiting_ns},
        {"workers_ns", workers_ns},
        {"waiting_ns", waiting_ns},
        {"tracing_ns", tracing_ns},
    };
    lull_format_totals("usage", "cpu", now, counts, sizeof counts / sizeof *counts);
    const struct lull_trace_count queued[] = {
        {"application_ns", usage.application_queued_ns},
        {"workers_ns", usage.workers_queued_ns},
    };
    if (usage.has_schedstat) {
        lull_format_totals("usage", "runnable", now, queued, sizeof queued / sizeof *queued);
    }
}

void lull_usage_begin(void)
{
    free(usage.snapshot.threads);
    memset(&usage, 0, sizeof usage);
    replace_snapshot(take_snapshot(), false);
    usage.initial_process_ns = lull_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    usage.initial_waiting_ns = lull_waiting_cpu_ns();
    write_totals(lull_now(), 0, 0);
}

bool lull_usage_sample(uint64_t now)
{
    struct snapshot snapshot = take_snapshot();
    uint64_t workers_ns = mark_workers(&snapshot);
    bool has_ended = count_program_threads(&snapshot) == 1 && main_thread_has_ended();
    if (has_ended) {
        /* The main thread may have started another just before it ended, so count again. */
        struct snapshot again = take_snapshot();
        has_ended = count_program_threads(&again) == 1;
        free(again.threads);
    }
    replace_snapshot(snapshot, true);
    write_totals(now, workers_ns, lull_read_clock(CLOCK_THREAD_CPUTIME_ID));
    return has_ended;
}

void lull_usage_reset_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    workers = NULL;
    ended_workers_ns = 0;
    is_worker = false;
}
