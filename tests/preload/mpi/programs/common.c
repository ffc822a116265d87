#include "common.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* More voluntary context switches than page faults and the like cause in a spinning thread. */
    MANY_SLEEPS = 8,
    LINE_BYTES = 256
};

int rank;
int size;

void start(int level)
{
    int provided = MPI_THREAD_SINGLE;
    if (level == MPI_THREAD_SINGLE) {
        MPI_Init(NULL, NULL);
    } else {
        MPI_Init_thread(NULL, NULL, level, &provided);
    }
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    require(provided >= level, "the thread level is too low");
}

void print_line(const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    dprintf(STDOUT_FILENO, "%d %s\n", rank, line);
}

void fail(const char *what)
{
    dprintf(STDERR_FILENO, "rank %d: %s\n", rank, what);
    _exit(EXIT_FAILURE);
}

uint64_t digest(const void *data, size_t bytes)
{
    uint64_t hash = 0;
    for (size_t index = 0; index < bytes; index++) {
        hash = hash * 1099511628211U + ((const unsigned char *)data)[index];
    }
    return hash;
}

void fill(double *values, size_t count, uint64_t seed)
{
    for (size_t index = 0; index < count; index++) {
        seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        values[index] = (double)(seed >> 11) / (double)(UINT64_C(3) << (seed >> 59));
    }
}

long count_sleeps(pid_t thread)
{
    static const char key[] = "voluntary_ctxt_switches:";
    char line[LINE_BYTES];
    (void)snprintf(line, sizeof line, "/proc/%d/status", thread);
    FILE *status = fopen(line, "re");
    require(status != NULL, "the waiting thread has gone");
    long count = -1;
    while (count < 0 && fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, key, strlen(key)) == 0) {
            count = strtol(line + strlen(key), NULL, 10);
        }
    }
    (void)fclose(status);
    return count;
}

void await_sleeps(pid_t thread)
{
    long enough = count_sleeps(thread) + MANY_SLEEPS;
    while (count_sleeps(thread) < enough) {
        usleep(500);
    }
}

uint64_t read_counter(lull_counter counter)
{
    uint64_t (*read)(lull_counter counter) = NULL;
    *(void **)&read = dlsym(RTLD_DEFAULT, "lull_private_mpi_counter");
    require(read != NULL, "it needs the preload");
    return read(counter);
}

pid_t thread_of(int owner)
{
    int thread = gettid();
    MPI_Bcast(&thread, 1, MPI_INT, owner, WORLD);
    return thread;
}
