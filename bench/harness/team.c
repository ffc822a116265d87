/* Places, stops and continues the threads that /proc lists for a process. */
#include "harness/team.h"

#include "harness/host.h"
#include "harness/participant/util.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_INTERVAL_NS (200 * BENCH_US)

enum {
    PATH_BYTES = 64,
    /* This holds a thread's ID, name and state, which are the first fields of its `stat` file. */
    STAT_BYTES = 64
};

/* The threads of a process, in the order of their creation. */
struct threads {
    DIR *folder;
};

static struct threads open_threads(pid_t process)
{
    char path[PATH_BYTES] = "";
    bench_append(path, sizeof path, "/proc/%d/task", process);
    return (struct threads){opendir(path)};
}

/* Returns the next thread's ID. After the last one it closes the list and returns 0. */
static pid_t next_thread(struct threads threads)
{
    if (threads.folder == NULL)
        return 0;
    for (const struct dirent *entry; (entry = readdir(threads.folder)) != NULL;) {
        if (entry->d_name[0] != '.')
            return (pid_t)strtol(entry->d_name, NULL, 10);
    }
    closedir(threads.folder);
    return 0;
}

void team_distribute(pid_t process, unsigned size, unsigned first)
{
    host_bind(process, first, 1);
    if (size < 2)
        return;
    /*
     * A runtime creates its workers one after another. So they get different places in the cycle
     * of `size - 1`, whatever other threads the process created before them.
     */
    struct threads threads = open_threads(process);
    unsigned position = 0;
    for (pid_t thread; (thread = next_thread(threads)) != 0;) {
        if (thread != process)
            host_bind(thread, first + 1 + position++ % (size - 1), 1);
    }
}

void team_unbind(pid_t process)
{
    struct threads threads = open_threads(process);
    for (pid_t thread; (thread = next_thread(threads)) != 0;)
        host_bind(thread, 0, host_cpus());
}

static bool is_runnable(pid_t process, pid_t thread)
{
    char path[PATH_BYTES] = "";
    bench_append(path, sizeof path, "/proc/%d/task/%d/stat", process, thread);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    char stat[STAT_BYTES];
    const char *name_end = fgets(stat, sizeof stat, file) != NULL ? strrchr(stat, ')') : NULL;
    (void)fclose(file);
    return name_end != NULL && strncmp(name_end, ") R", strlen(") R")) == 0;
}

static bool has_runnable_thread(pid_t process)
{
    struct threads threads = open_threads(process);
    bool has_one = false;
    for (pid_t thread; (thread = next_thread(threads)) != 0;)
        has_one = has_one || is_runnable(process, thread);
    return has_one;
}

void team_suspend(pid_t process, uint64_t deadline)
{
    while (has_runnable_thread(process)) {
        if (bench_now() >= deadline)
            kill(process, SIGSTOP);
        bench_sleep_until(bench_now() + CHECK_INTERVAL_NS);
    }
}

void team_resume(pid_t process)
{
    kill(process, SIGCONT);
}
