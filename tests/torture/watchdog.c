#include "torture/watchdog.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    LATE_LOOKS = 10,
    /* A livelock gets this many times the patience, in CPU time. */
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

/* The first line of one of a thread's files, or "" if the thread has gone. */
static char *read_about(pid_t thread, const char *name, char *text, int size)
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

static void note_if_awake(pid_t thread, void *is_any_awake)
{
    char text[128];
    *(bool *)is_any_awake |= strstr(read_about(thread, "stat", text, sizeof text), ") S ") == NULL;
}

static void print_thread(pid_t thread, void *rank)
{
    char name[64];
    char place[64];
    (void)fprintf(stderr, "  rank %d, thread %d (%s): %s\n", *(int *)rank, thread,
                  read_about(thread, "comm", name, sizeof name),
                  read_about(thread, "wchan", place, sizeof place));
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

static void measure(struct watchdog *dog)
{
    bool is_any_awake = false;
    uint64_t cpu_ns = 0;
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        if (dog->ranks[rank] != 0) {
            torture_each_thread(dog->ranks[rank], note_if_awake, &is_any_awake);
            cpu_ns += cpu_ns_of(dog->ranks[rank]);
        }
    }
    dog->sleepy_looks += !is_any_awake;
    if (dog->last_cpu_ns != 0 && cpu_ns > dog->last_cpu_ns) {
        dog->cpu_ns += cpu_ns - dog->last_cpu_ns;
    }
    dog->last_cpu_ns = cpu_ns;
}

static void print_hang(const struct watchdog *dog, const char *kind)
{
    (void)fprintf(stderr, "HANG, %s, in:", kind);
    bool is_in_a_part = false;
    for (unsigned part = 0; part < PARTS; part++) {
        if (dog->marks[part] % 2 == 1) {
            (void)fprintf(stderr, " %s (round %u)", parts[part].name, dog->marks[part] / 2 + 1);
            is_in_a_part = true;
        }
    }
    (void)fputs(is_in_a_part ? "\n" : " the start or the exit\n", stderr);
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        torture_each_thread(dog->ranks[rank], print_thread, &rank);
    }
}

enum verdict watchdog_look(struct watchdog *dog)
{
    bool is_any_late = false;
    bool is_any_in_a_round = false;
    for (unsigned part = 0; part < PARTS; part++) {
        unsigned mark = atomic_load(&board->marks[part]);
        if (mark != dog->marks[part]) {
            dog->marks[part] = mark;
            dog->looks[part] = dog->sleepy_looks = 0;
            dog->cpu_ns = dog->last_cpu_ns = 0;
        }
        is_any_in_a_round |= mark % 2 == 1;
        is_any_late |= mark % 2 == 1 && ++dog->looks[part] >= LATE_LOOKS;
    }
    if (is_any_in_a_round && !is_any_late) {
        return VERDICT_FINE;
    }
    measure(dog);
    if (dog->sleepy_looks * LOOK_NS >= dog->patience_s * TEST_SECOND) {
        print_hang(dog, "with every thread asleep");
        return VERDICT_HUNG;
    }
    if (dog->cpu_ns >= dog->patience_s * TEST_SECOND * LIVELOCK_FACTOR) {
        print_hang(dog, "with threads running in vain");
        return VERDICT_HUNG;
    }
    return is_any_late ? VERDICT_LATE : VERDICT_FINE;
}
