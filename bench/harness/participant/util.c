/* Small helpers for time, memory, processes and strings. */
#include "harness/participant/util.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

void bench_sleep_until(uint64_t deadline)
{
    struct timespec time = {.tv_sec = (time_t)(deadline / BENCH_SECOND),
                            .tv_nsec = (long)(deadline % BENCH_SECOND)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {
    }
}

void *bench_allocate(size_t count, size_t size)
{
    size_t bytes = (count * size / BENCH_CACHE_LINE_BYTES + 1) * BENCH_CACHE_LINE_BYTES;
    void *memory = aligned_alloc(BENCH_CACHE_LINE_BYTES, bytes);
    if (memory == NULL)
        err(EXIT_FAILURE, "cannot allocate %zu bytes", bytes);
    return memset(memory, 0, bytes);
}

void *bench_map_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map %zu bytes", size);
    return memory;
}

/*
 * The loop is a chain of dependent operations, so its speed hardly depends on where the linker
 * places it, and a step costs the same in every subject's program.
 */
void bench_work(uint64_t steps)
{
    uint64_t value = steps;
    for (uint64_t step = 0; step < steps; step += 2) {
        value = value * UINT64_C(6364136223846793005) + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

void bench_work_unevenly(uint64_t *state, uint64_t steps)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    bench_work((*state >> 33) % (2 * steps + 1));
}

void bench_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
    if (added < 0 || (size_t)added >= size - used)
        errx(EXIT_FAILURE, "a string is over its limit of %zu bytes: %.60s...", size - 1, text);
}

pid_t bench_fork(int signal)
{
    pid_t parent = getpid();
    (void)fflush(stdout);
    pid_t child = fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start a process");
    /* The parent may have exited before prctl(), in which case no signal would come. */
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, signal) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return child;
}

void bench_make_temp_folder(char *path, size_t size)
{
    const char *parent = getenv("TMPDIR");
    path[0] = '\0';
    bench_append(path, size, "%s/lull-bench-XXXXXX",
                 parent != NULL && *parent != '\0' ? parent : "/tmp");
    if (mkdtemp(path) == NULL)
        err(EXIT_FAILURE, "cannot create %s", path);
}

socklen_t bench_socket_address(struct sockaddr_un *address, const char *name)
{
    size_t length = strcspn(name, " ");
    if (length >= sizeof address->sun_path)
        errx(EXIT_FAILURE, "the socket's name is too long: %s", name);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}
