/*
 * CPU time comes from the kernel's clocks, which lose nothing when a thread ends. Time spent queued
 * for a CPU is only in each living thread's schedstat, so that is added up from sample to sample.
 */
#include "trace/usage.h"

#include "clock/clock.h"
#include "sys/futex.h"
#include "sys/thread.h"
#include "trace/counters.h"
#include "trace/format.h"
#include "trace/log.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREAD_NAME_BYTES = 16,
    FIRST_THREADS = 64
};

struct thread {
    pid_t id;
    bool is_worker;
    uint64_t queued_ns;
    char name[THREAD_NAME_BYTES];
};

struct census {
    struct thread *threads; /* by id */
    size_t count;
};

static LULL_THREAD_LOCAL bool is_worker;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lull_trace_worker *workers;
static uint64_t ended_workers_ns;

static struct {
    struct census census;
    uint64_t first_process_ns;
    uint64_t first_waiting_ns;
    uint64_t application_queued_ns;
    uint64_t workers_queued_ns;
    bool knows_queued; /* a kernel can be built without schedstat */
    bool alone;
} usage;

void lull_usage_note_waiting(uint64_t cpu_ns)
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
    worker->thread = gettid();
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

/* From the real /proc, whatever LULL_SYSROOT says. Returns the length, which is 0 on an error. */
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
    /* Less the newline. */
    memcpy(thread->name, text, lull_min(length, sizeof thread->name) - 1);
    read_thread_file(id, "schedstat", text, sizeof text);
    const char *second = strchr(text, ' ');
    if (second != NULL) {
        thread->queued_ns = strtoull(second, NULL, 10);
        usage.knows_queued = true;
    }
    return true;
}

static int compare_ids(const void *first, const void *second)
{
    return ((const struct thread *)first)->id - ((const struct thread *)second)->id;
}

static struct thread *find(const struct census *census, pid_t id)
{
    const struct thread key = {.id = id};
    return census->count > 0
               ? bsearch(&key, census->threads, census->count, sizeof key, compare_ids)
               : NULL;
}

/* It is empty if it could not be taken. */
static struct census take_census(void)
{
    struct census census = {0};
    size_t room = 0;
    DIR *folder = opendir("/proc/self/task");
    if (folder == NULL) {
        return census;
    }
    for (const struct dirent *entry = NULL; (entry = readdir(folder)) != NULL;) {
        if (census.count == room) {
            room = lull_max(2 * room, FIRST_THREADS);
            struct thread *grown = reallocarray(census.threads, room, sizeof *grown);
            if (grown == NULL) {
                census.count = 0;
                break;
            }
            census.threads = grown;
        }
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        census.count += id > 0 && read_thread(id, &census.threads[census.count]);
    }
    closedir(folder);
    if (census.count > 0) {
        qsort(census.threads, census.count, sizeof *census.threads, compare_ids);
    }
    return census;
}

/* Returns the CPU time of all the workers that there have been. */
static uint64_t mark_workers(const struct census *census)
{
    pthread_mutex_lock(&mutex);
    uint64_t total = ended_workers_ns;
    for (const struct lull_trace_worker *worker = workers; worker != NULL; worker = worker->next) {
        total += lull_read_clock(worker->clock);
        struct thread *thread = find(census, worker->thread);
        if (thread != NULL) {
            thread->is_worker = true;
        }
    }
    pthread_mutex_unlock(&mutex);
    return total;
}

static uint64_t less(uint64_t total, uint64_t part)
{
    return total - lull_min(part, total);
}

/* Not io_uring's, which are the kernel's, nor a log's: the MPI preload has a log of its own. */
static bool is_the_programs(const struct thread *thread)
{
    return strncmp(thread->name, "iou-", strlen("iou-")) != 0 &&
           strcmp(thread->name, LULL_LOG_THREAD_NAME) != 0;
}

/* Adds what has changed since the last census, which this one replaces. */
static void account(struct census census, bool counts)
{
    if (census.count == 0) {
        free(census.threads);
        return;
    }
    for (struct thread *thread = census.threads; thread != census.threads + census.count;
         thread++) {
        const struct thread *before = find(&usage.census, thread->id);
        if (before == NULL || strcmp(before->name, thread->name) != 0) {
            lull_format_thread(thread->id, thread->name);
        }
        if (before != NULL) {
            thread->queued_ns = lull_max(thread->queued_ns, before->queued_ns);
            thread->is_worker |= before->is_worker;
        }
        if (counts && is_the_programs(thread)) {
            *(thread->is_worker ? &usage.workers_queued_ns : &usage.application_queued_ns) +=
                thread->queued_ns - (before != NULL ? before->queued_ns : 0);
        }
    }
    struct thread *old = usage.census.threads;
    usage.census = census;
    /* The child of a fork frees the one that it finds. */
    atomic_signal_fence(memory_order_seq_cst);
    free(old);
}

static size_t count_program_threads(const struct census *census)
{
    size_t count = 0;
    for (size_t index = 0; index < census->count; index++) {
        count += is_the_programs(&census->threads[index]);
    }
    return count;
}

/* The first thread stays listed after it has called pthread_exit(). */
static bool first_thread_has_ended(void)
{
    char text[sizeof "2147483647 () Z " + THREAD_NAME_BYTES];
    read_thread_file(getpid(), "stat", text, sizeof text);
    const char *after_name = strrchr(text, ')');
    return after_name != NULL && strncmp(after_name, ") Z", 3) == 0;
}

static void write_totals(uint64_t now, uint64_t workers_ns, uint64_t tracing_ns)
{
    uint64_t process_ns = less(lull_read_clock(CLOCK_PROCESS_CPUTIME_ID), usage.first_process_ns);
    uint64_t others_ns = less(process_ns, workers_ns + tracing_ns);
    uint64_t waiting_ns = lull_min(lull_waiting_cpu() - usage.first_waiting_ns, others_ns);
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
    if (usage.knows_queued) {
        lull_format_totals("usage", "runnable", now, queued, sizeof queued / sizeof *queued);
    }
}

void lull_usage_begin(void)
{
    free(usage.census.threads);
    memset(&usage, 0, sizeof usage);
    account(take_census(), false);
    usage.first_process_ns = lull_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    usage.first_waiting_ns = lull_waiting_cpu();
    write_totals(lull_now(), 0, 0);
}

void lull_usage_sample(uint64_t now)
{
    struct census census = take_census();
    uint64_t workers_ns = mark_workers(&census);
    /* Only the first thread could start another, so it must be seen to have ended beforehand. */
    if (count_program_threads(&census) == 1 && first_thread_has_ended()) {
        struct census again = take_census();
        usage.alone = count_program_threads(&again) == 1;
        free(again.threads);
    }
    account(census, true);
    write_totals(now, workers_ns, lull_read_clock(CLOCK_THREAD_CPUTIME_ID));
}

bool lull_usage_is_alone(void)
{
    return usage.alone;
}

void lull_usage_forget(void)
{
    pthread_mutex_init(&mutex, NULL);
    workers = NULL;
    ended_workers_ns = 0;
    is_worker = false;
}
