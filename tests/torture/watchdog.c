#include "torture/watchdog.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    LATE_CHECKS = 10,
    /* A livelock is reported after this many times the hang timeout, in CPU time. */
    LIVELOCK_FACTOR = 6
};

void torture_each_thread(pid_t process, void (*visit)(pid_t thread, void *arg), void *arg)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return;
    }
    for (const struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        if (entry->d_name[0] != '.') {
            visit((pid_t)strtol(entry->d_name, NULL, 10), arg);
        }
    }
    CHECK(closedir(folder) == 0);
}

/* Returns the first line of one of a thread's files in /proc, or "" if the thread has exited. */
static char *read_thread_file(pid_t thread, const char *name, char *text, int size)
{
    (void)snprintf(text, (size_t)size, "/proc/%d/task/%d/%s", thread, thread, name);
    FILE *file = fopen(text, "re");
    if (file == NULL || fgets(text, size, file) == NULL) {
        text[0] = '\0';
    }
    CHECK(file == NULL || fclose(file) == 0);
    text[strcspn(text, "\n")] = '\0';
    return text;
}

static void record_if_awake(pid_t thread, void *is_any_awake)
{
    char text[128];
    *(bool *)is_any_awake |=
        strstr(read_thread_file(thread, "stat", text, sizeof text), ") S ") == NULL;
}

static void print_thread(pid_t thread, void *rank)
{
    char name[64];
    char wait_channel[64];
    (void)fprintf(stderr, "  rank %d, thread %d (%s): %s\n", *(int *)rank, thread,
                  read_thread_file(thread, "comm", name, sizeof name),
                  read_thread_file(thread, "wchan", wait_channel, sizeof wait_channel));
}

static uint64_t cpu_ns_of(pid_t process)
{
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(process, &clock) == 0) {
        (void)clock_gettime(clock, &used);
    }
    return (uint64_t)used.tv_sec * TEST_SECOND + (uint64_t)used.tv_nsec;
}

static void measure(struct watchdog *watchdog)
{
    bool is_any_awake = false;
    uint64_t cpu_ns = 0;
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        if (watchdog->ranks[rank] != 0) {
            torture_each_thread(watchdog->ranks[rank], record_if_awake, &is_any_awake);
            cpu_ns += cpu_ns_of(watchdog->ranks[rank]);
        }
    }
    watchdog->asleep_checks += !is_any_awake;
    if (watchdog->last_cpu_ns != 0 && cpu_ns > watchdog->last_cpu_ns) {
        watchdog->cpu_ns += cpu_ns - watchdog->last_cpu_ns;
    }
    watchdog->last_cpu_ns = cpu_ns;
}

static void print_hang(const struct watchdog *watchdog, const char *kind)
{
    (void)fprintf(stderr, "HANG, %s, in:", kind);
    bool is_in_a_part = false;
    for (unsigned part = 0; part < PARTS; part++) {
        if (watchdog->marks[part] % 2 == 1) {
            (void)fprintf(stderr, " %s (round %u)", parts[part].name,
                          watchdog->marks[part] / 2 + 1);
            is_in_a_part = true;
        }
    }
    (void)fputs(is_in_a_part ? "\n" : " the start or the exit\n", stderr);
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        torture_each_thread(watchdog->ranks[rank], print_thread, &rank);
    }
}

enum watchdog_state watchdog_check(struct watchdog *watchdog)
{
    bool is_any_late = false;
    bool is_any_in_a_round = false;
    for (unsigned part = 0; part < PARTS; part++) {
        unsigned mark = atomic_load(&shared_state->marks[part]);
        if (mark != watchdog->marks[part]) {
            watchdog->marks[part] = mark;
            watchdog->checks[part] = watchdog->asleep_checks = 0;
            watchdog->cpu_ns = watchdog->last_cpu_ns = 0;
        }
        is_any_in_a_round |= mark % 2 == 1;
        is_any_late |= mark % 2 == 1 && ++watchdog->checks[part] >= LATE_CHECKS;
    }
    if (is_any_in_a_round && !is_any_late) {
        return WATCHDOG_OK;
    }
    measure(watchdog);
    if (watchdog->asleep_checks * CHECK_NS >= watchdog->hang_timeout_s * TEST_SECOND) {
        print_hang(watchdog, "with every thread asleep");
        return WATCHDOG_HUNG;
    }
    if (watchdog->cpu_ns >= watchdog->hang_timeout_s * TEST_SECOND * LIVELOCK_FACTOR) {
        print_hang(watchdog, "with threads running but making no progress");
        return WATCHDOG_HUNG;
    }
    return is_any_late ? WATCHDOG_LATE : WATCHDOG_OK;
}
