#include "sys/scheduler.h"

#include "sys/file.h"
#include "sys/futex.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    PATH_BYTES = 64,
    /* Three numbers of 64 bits; or a number, a name of up to 64 bytes and the state. */
    TEXT_BYTES = 96,
    /* The low bits of the clock that pthread_getcpuclockid() gives: one thread's, and exact. */
    THREAD_CLOCK_BITS = 6
};

void lull_scheduler_list(bool (*visit)(pid_t thread, void *arg), void *arg)
{
    DIR *folder = opendir("/proc/self/task");
    if (folder == NULL) {
        return;
    }
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && !visit(thread, arg)) {
            break;
        }
    }
    closedir(folder);
}

uint64_t lull_scheduler_cpu_ns(pid_t thread)
{
    return lull_read_clock((clockid_t)(~(unsigned)thread << 3 | THREAD_CLOCK_BITS));
}

static bool read_file(pid_t thread, const char *name, char text[TEXT_BYTES])
{
    char path[PATH_BYTES];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    return lull_file_read(path, text, TEXT_BYTES) == 0;
}

uint64_t lull_scheduler_run_delay_ns(pid_t thread)
{
    char text[TEXT_BYTES];
    const char *second = read_file(thread, "schedstat", text) ? strchr(text, ' ') : NULL;
    return second != NULL ? strtoull(second, NULL, 10) : 0;
}

bool lull_scheduler_is_runnable(pid_t thread)
{
    /* The state follows the name, which is in brackets and may hold brackets itself. */
    char text[TEXT_BYTES];
    const char *name_end = read_file(thread, "stat", text) ? strrchr(text, ')') : NULL;
    return name_end != NULL && strncmp(name_end, ") R", 3) == 0;
}

uint64_t lull_scheduler_preemptions(void)
{
    int saved_errno = errno;
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    errno = saved_errno;
    return (uint64_t)usage.ru_nivcsw;
}
