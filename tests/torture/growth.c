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
    for (int letter = 0; (letter = getc(file)) != EOF;) {
        count += letter == '\n';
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

static struct holding {
    const char *name;
    uint64_t (*measure)(void);
    /* For what is kept for reuse, which grows up to its busiest moment: stacks, arenas, buffers. */
    uint64_t allowance;
    uint64_t most_early;
    uint64_t least_late; /* 0 until it is measured */
} holdings[] = {
    {.name = "threads", .measure = count_threads},
    {.name = "descriptors", .measure = count_descriptors},
    {.name = "mappings", .measure = count_mappings, .allowance = 32},
    {.name = "KiB of heap", .measure = heap_kib, .allowance = 256},
    {.name = "KiB resident", .measure = resident_kib, .allowance = 16384},
};

/* A sanitizer holds on to memory that was freed. */
#if defined(__SANITIZE_ADDRESS__) || TEST_UNDER_TSAN
#define JUDGED_HOLDINGS 2
#else
#define JUDGED_HOLDINGS TEST_COUNT(holdings)
#endif

void growth_note(const struct torture *options, unsigned stage)
{
    uint64_t stages = options->length_ns / options->stage_ns;
    if (stages < LEAST_JUDGED_STAGES) {
        return;
    }
    for (struct holding *held = holdings; held < holdings + JUDGED_HOLDINGS; held++) {
        uint64_t amount = held->measure();
        if (stage < stages / 3 && amount > held->most_early) {
            held->most_early = amount;
        }
        if (stage >= stages - stages / 3 && (held->least_late == 0 || amount < held->least_late)) {
            held->least_late = amount;
        }
    }
}

void growth_check(int rank)
{
    if (holdings[0].most_early == 0 || holdings[0].least_late == 0) {
        return;
    }
    bool has_grown = false;
    for (const struct holding *held = holdings; held < holdings + JUDGED_HOLDINGS; held++) {
        bool is_over = held->least_late > held->most_early + held->allowance;
        if (rank == 0 || is_over) {
            printf("  rank %d held %" PRIu64 " %s early, and %" PRIu64 " late%s\n", rank,
                   held->most_early, held->name, held->least_late, is_over ? ": GROWTH" : "");
        }
        has_grown |= is_over;
    }
    CHECK(fflush(stdout) == 0 && !has_grown);
}
