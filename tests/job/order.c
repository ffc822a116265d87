/*
 * A completed put comes before the get that follows it. Two ranks each put a rising count and get
 * the other's. Without a fence, each could miss a put that the other had completed first.
 */
#include "job/fixture.h"

#include <stdlib.h>

enum {
    LAPS = 2000,
    /* A count is one byte, since a longer copy may be torn, as by memmove() with SVE. */
    COUNTS = 250
};

struct segment {
    uint8_t count;
    char apart[127];
    uint8_t seen[COUNTS + 2]; /* of the other's count, after each put */
};

static void put_then_get(void)
{
    struct segment *own = lull_job_segment(job);
    struct segment *other = test_allocate(sizeof *other);
    for (unsigned lap = 0; lap < LAPS; lap++) {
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
            /* The other's first put that this rank missed came after this rank's own. */
            CHECK(other->seen[own->seen[count] + 1] >= count);
        }
        barrier();
    }
    free(other);
}

static void two_ranks_never_miss_each_other(void **state)
{
    (void)state;
    run_plan(
        (struct plan){.ranks = 2, .run = put_then_get, .segment_size = sizeof(struct segment)});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(two_ranks_never_miss_each_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
