#include "harness/participant/util.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void bench_sleep_until(uint64_t deadline)
{
    struct timespec time = {.tv_sec = (time_t)(deadline / BENCH_SECOND),
                            .tv_nsec = (long)(deadline % BENCH_SECOND)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {
    }
}

void *bench_allocate(size_t count, size_t size)
{
    size_t bytes = (count * size / BENCH_LINE_BYTES + 1) * BENCH_LINE_BYTES;
    void *memory = aligned_alloc(BENCH_LINE_BYTES, bytes);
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
 * A chain of dependent operations, whose time hardly depends on where the linker puts the loop, so
 * that a step costs the same in every subject's program.
 */
void bench_work(uint64_t steps)
{
    uint64_t value = steps;
    for (uint64_t step = 0; step < steps; step += 2) {
        value = value * UINT64_C(6364136223846793005) + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

socklen_t bench_address(struct sockaddr_un *address, const char *name)
{
    size_t length = strcspn(name, " ");
    if (length >= sizeof address->sun_path)
        errx(EXIT_FAILURE, "the socket's name is too long: %s", name);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}
