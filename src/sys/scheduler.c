/* Reads the scheduler's statistics from /proc, the per-thread CPU clocks and getrusage(). */
#include "sys/scheduler.h"

#include "sys/file.h"
#include "sys/nanoseconds.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    PATH_BYTES = 64,
    /* Enough for schedstat's three 64-bit numbers, or for stat's id, name and state. */
    TEXT_BYTES = 96,
    /* The low bits of a clock id from pthread_getcpuclockid(): per-thread, and exact. */
    THREAD_CLOCK_BITS = 6,
    /* Above those bits is the complement of the thread id. */
    CLOCK_ID_SHIFT = 3
};

LULL_THREAD_LOCAL pid_t lull_scheduler_cached_self;

pid_t lull_scheduler_cache_self(void)
{
    /* libc knows the id, and encodes it in the id of the thread's clock. */
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    lull_scheduler_cached_self = (pid_t)(~(unsigned)clock >> CLOCK_ID_SHIFT);
    return lull_scheduler_cached_self;
}

void lull_scheduler_list(bool (*visit)(pid_t thread, void *arg), void *arg)
{
    DIR *directory = opendir("/proc/self/task");
    if (directory == NULL) {
        return;
    }
    for (struct dirent *entry = readdir(directory); entry != NULL; entry = readdir(directory)) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && !visit(thread, arg)) {
            break;
        }
    }
    closedir(directory);
}

uint64_t lull_scheduler_cpu_ns(pid_t thread)
{
    return lull_read_clock((clockid_t)(~(unsigned)thread << CLOCK_ID_SHIFT | THREAD_CLOCK_BITS));
}

/* It does without snprintf(), which is not async-signal-safe and needs kilobytes of stack. */
static bool read_file(pid_t thread, const char *name, char text[TEXT_BYTES])
{
    char digits[sizeof "4294967295/"];
    char *first = stpcpy(digits + sizeof digits - 2, "/") - 1;
    for (unsigned rest = (unsigned)thread; rest != 0; rest /= 10) {
        *--first = (char)('0' + rest % 10);
    }
    char path[PATH_BYTES];
    stpcpy(stpcpy(stpcpy(path, "/proc/self/task/"), first), name);
    return lull_file_read(path, text, TEXT_BYTES) == 0;
}

uint64_t lull_scheduler_run_delay_ns(pid_t thread)
{
    char text[TEXT_BYTES];
    const char *second = read_file(thread, "schedstat", text) ? strchr(text, ' ') : NULL;
    return second != NULL ? strtoull(second, NULL, 10) : 0;
}

/* Returns the letter of the thread's state, or 0. */
static char read_state(pid_t thread)
{
    /* The state follows the name, which is in parentheses and may itself contain some. */
    char text[TEXT_BYTES];
    const char *name_end = read_file(thread, "stat", text) ? strrchr(text, ')') : NULL;
    if (name_end == NULL || name_end[1] != ' ') {
        return 0;
    }
    return name_end[2];
}

bool lull_scheduler_is_runnable(pid_t thread)
{
    return read_state(thread) == 'R';
}

bool lull_scheduler_is_asleep(pid_t thread)
{
    int saved_errno = errno;
    bool is_asleep = read_state(thread) == 'S';
    errno = saved_errno;
    return is_asleep;
}

uint64_t lull_scheduler_preemptions(void)
{
    int saved_errno = errno;
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    errno = saved_errno;
    return (uint64_t)usage.ru_nivcsw;
}
