#include "torture/growth.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t count_threads(void)
{
    return (uint64_t)test_count_entries("/proc/self/task");
}

static uint64_t count_descriptors(void)
{
    return (uint64_t)test_count_entries("/proc/self/fd");
}

static uint64_t count_mappings(void)
{
    FILE *file = fopen("/proc/self/maps", "re");
    CHECK(file != NULL);
    uint64_t count = 0;
    for (int character = 0; (character = getc(file)) != EOF;) {
        count += character == '\n';
    }
    CHECK(fclose(file) == 0);
    return count;
}

static uint64_t heap_kib(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (heap.uordblks + heap.hblkhd) / 1024;
}

static uint64_t resident_kib(void)
{
    char text[128];
    FILE *file = fopen("/proc/self/statm", "re");
    CHECK(file != NULL && fgets(text, sizeof text, file) != NULL && fclose(file) == 0);
    char *resident = NULL;
    (void)strtoull(text, &resident, 10);
    return strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) / 1024;
}

static struct resource {
    const char *name;
    uint64_t (*measure)(void);
    /* Allows for stacks, arenas and buffers, which are kept for reuse and so grow to their peak. */
    uint64_t allowance;
    uint64_t early_max;
    uint64_t late_min; /* 0 until it is measured */
} resources[] = {
    {.name = "threads", .measure = count_threads},
    {.name = "descriptors", .measure = count_descriptors},
    {.name = "mappings", .measure = count_mappings, .allowance = 32},
    {.name = "KiB of heap", .measure = heap_kib, .allowance = 256},
    {.name = "KiB resident", .measure = resident_kib, .allowance = 16384},
};

/* A sanitizer holds on to memory that was freed. */
#if defined(__SANITIZE_ADDRESS__) || TEST_UNDER_TSAN
#define CHECKED_RESOURCES 2
#else
#define CHECKED_RESOURCES TEST_COUNT(resources)
#endif

void growth_measure(const struct torture *options, unsigned stage)
{
    uint64_t stages = options->length_ns / options->stage_ns;
    if (stages < MIN_GROWTH_STAGES) {
        return;
    }
    for (struct resource *held = resources; held < resources + CHECKED_RESOURCES; held++) {
        uint64_t amount = held->measure();
        if (stage < stages / 3 && amount > held->early_max) {
            held->early_max = amount;
        }
        if (stage >= stages - stages / 3 && (held->late_min == 0 || amount < held->late_min)) {
            held->late_min = amount;
        }
    }
}

void growth_check(int rank)
{
    if (resources[0].early_max == 0 || resources[0].late_min == 0) {
        return;
    }
    bool has_grown = false;
    for (const struct resource *held = resources; held < resources + CHECKED_RESOURCES; held++) {
        bool is_over = held->late_min > held->early_max + held->allowance;
        if (rank == 0 || is_over) {
            printf("  rank %d held %" PRIu64 " %s early, and %" PRIu64 " late%s\n", rank,
                   held->early_max, held->name, held->late_min, is_over ? ": GROWTH" : "");
        }
        has_grown |= is_over;
    }
    CHECK(fflush(stdout) == 0 && !has_grown);
}
