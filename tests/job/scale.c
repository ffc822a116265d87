/* The largest message and the most ranks that lull promises to handle well. */
#include "job/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* TSan keeps several bytes of its own for each of the program's. */
#define HUGE_BYTES ((size_t)1 << (TEST_UNDER_TSAN ? 25 : 30))
#define MANY_RANKS (TEST_UNDER_TSAN ? 32 : 256)
#define SHARED_BYTES_PER_RANK ((size_t)8 << 20)

static void check_huge(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    const size_t piece = HUGE_BYTES / LULL_MAX_PIECES;
    CHECK(message->size == HUGE_BYTES);
    for (size_t index = 0; index < LULL_MAX_PIECES; index++) {
        CHECK(pattern_matches((const char *)message->data + index * piece, piece, index % 7));
    }
    atomic_fetch_add(&received, 1);
}

/* The pieces repeat, so that only the receiver needs all that memory. */
static void send_huge(void)
{
    static struct iovec pieces[LULL_MAX_PIECES];
    const size_t piece = HUGE_BYTES / LULL_MAX_PIECES;
    for (size_t index = 0; index < LULL_MAX_PIECES; index++) {
        pieces[index] =
            index < 7 ? (struct iovec){pattern_create(piece, index), piece} : pieces[index % 7];
    }
    CHECK(my_rank == 1 || lull_sendv(job, 1, 0, pieces, LULL_MAX_PIECES, 0, LULL_FOREVER) == 0);
    quiesce();
    CHECK(atomic_load(&received) == (unsigned)my_rank);
}

static void a_gibibyte_arrives(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = send_huge, .handlers = {check_huge}});
}

/*
 * Makes the next access to each shared page fault, keeping its contents. Returns the mapped
 * bytes, which bound the whole job's use of shared memory, since each rank maps all of it.
 */
static size_t unmap_shared_pages(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps != NULL);
    size_t bytes = 0;
    char line[4096];
    while (fgets(line, sizeof line, maps) != NULL) {
        char *start = NULL;
        char *end = NULL;
        if (strstr(line, " rw-s ") != NULL &&
            sscanf(line, "%p-%p", (void **)&start, (void **)&end) == 2) {
            bytes += (size_t)(end - start);
            CHECK(madvise(start, (size_t)(end - start), MADV_DONTNEED) == 0);
        }
    }
    CHECK(fclose(maps) == 0);
    return bytes;
}

static long page_faults(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_minflt;
}

static void send_to_all(void)
{
    for (int distance = 0; distance < job_size; distance++) {
        CHECK(send_pattern((my_rank + distance) % job_size, 0, 8 + (size_t)distance, 0,
                           LULL_FOREVER) == 0);
    }
    quiesce();
    CHECK(atomic_load(&received) == MANY_RANKS);
    CHECK(unmap_shared_pages() <= MANY_RANKS * SHARED_BYTES_PER_RANK);

    /*
     * A pass that polled a queue for each peer would fault once for each. These passes poll the
     * low-priority sources twice; many more would show the page faults of TSan's own log.
     */
    long faults = page_faults();
    for (int pass = 0; pass < 16; pass++) {
        CHECK(lull_progress(lull_job_engine(job)) == 0);
    }
    CHECK(page_faults() - faults < MANY_RANKS / 2);
}

static void many_ranks_send_all_to_all_in_bounded_memory(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = MANY_RANKS, .run = send_to_all, .handlers = {check_pattern}});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gibibyte_arrives),
        cmocka_unit_test(many_ranks_send_all_to_all_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
