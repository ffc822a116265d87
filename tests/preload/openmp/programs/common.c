#include "common.h"

#include <dirent.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void fail(const char *what)
{
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
}

void print_digest(const char *name, const void *data, size_t bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t index = 0; index < bytes; index++) {
        hash = (hash ^ ((const unsigned char *)data)[index]) * UINT64_C(0x100000001b3);
    }
    printf("%s %016" PRIx64 "\n", name, hash);
}

void fill(double *values, size_t count, uint64_t seed)
{
    for (size_t index = 0; index < count; index++) {
        seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        values[index] = ((double)(seed >> 11) - 0x1p52) / (double)(UINT64_C(1) << (32 + seed % 29));
    }
}

/* A thread that has just exited is not running either. */
static bool is_running(const char *thread)
{
    char path[300];
    char line[512] = "";
    (void)snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread);
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        return false;
    }
    bool is_read = fgets(line, sizeof line, file) != NULL;
    (void)fclose(file);
    return is_read && strrchr(line, ')')[2] != 'S';
}

bool are_others_asleep(void)
{
    DIR *threads = opendir("/proc/self/task");
    require(threads != NULL, "listing the threads");
    bool are_asleep = true;
    for (struct dirent *entry; are_asleep && (entry = readdir(threads)) != NULL;) {
        long thread = strtol(entry->d_name, NULL, 10);
        are_asleep = thread == 0 || thread == gettid() || !is_running(entry->d_name);
    }
    closedir(threads);
    return are_asleep;
}

void await_sleeping_threads(void)
{
    for (int in_a_row = 0; in_a_row < 4;) {
        usleep(1000);
        in_a_row = are_others_asleep() ? in_a_row + 1 : 0;
    }
}

void run_in_child(void (*run)(void))
{
    require(fflush(stdout) == 0, "writing");
    pid_t child = fork();
    if (child == 0) {
        run();
        exit(0);
    }
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child");
}

void run_on_threads(int count, void *(*run)(void *index))
{
    pthread_t threads[8];
    int indices[COUNT(threads)];
    require(count <= (int)COUNT(threads), "too many threads");
    for (int index = 0; index < count; index++) {
        indices[index] = index;
        require(pthread_create(&threads[index], NULL, run, &indices[index]) == 0, "a new thread");
    }
    for (int index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
    }
}
