/*
 * A completed put comes before the get that follows it. Two ranks each put a rising count and get
 * the other's. Without a fence, each could miss a put that the other had completed first.
 */
#include "job/fixture.h"

#include <stdlib.h>

enum {
    ROUNDS = 2000,
    /* A count is one byte, since a longer copy may be torn, as by memmove() with SVE. */
    COUNTS = 250
};

struct segment {
    uint8_t count;
    char padding[127];
    uint8_t seen[COUNTS + 2]; /* the other rank's count, as read after each put */
};

static void put_then_get(void)
{
    struct segment *own = lull_job_segment(job);
    struct segment *other = test_allocate(sizeof *other);
    for (unsigned round = 0; round < ROUNDS; round++) {
        own->count = 0;
        barrier();
        for (unsigned count = 1; count <= COUNTS; count++) {
            CHECK(lull_put(job, my_rank, 0, &(uint8_t){(uint8_t)count}, 1, LULL_FOREVER) == 0);
            CHECK(lull_get(job, next_rank(), 0, &own->seen[count], 1, LULL_FOREVER) == 0);
        }
        own->seen[COUNTS + 1] = COUNTS;
        barrier();
        CHECK(lull_get(job, next_rank(), 0, other, sizeof *other, LULL_FOREVER) == 0);
        for (unsigned count = 1; count <= COUNTS; count++) {
            /* After the first put that this rank missed, the other must have seen this rank's. */
            CHECK(other->seen[own->seen[count] + 1] >= count);
        }
        barrier();
    }
    free(other);
}

static void two_ranks_never_both_miss_the_others_put(void **state)
{
    (void)state;
    run_plan(
        (struct plan){.ranks = 2, .run = put_then_get, .segment_size = sizeof(struct segment)});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(two_ranks_never_both_miss_the_others_put)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
