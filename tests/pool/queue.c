/* The queue against a model that looks at every entry. */
#include "pool/queue.h"
#include "support/support.h"

enum {
    ENTRIES = 96,
    STEPS = TEST_UNDER_TSAN ? 20000 : 200000
};

struct rig {
    struct lull_queue queue;
    struct lull_queue_entry *heap[ENTRIES];
    struct lull_queue_entry entries[ENTRIES];
    struct {
        bool is_queued;
        int64_t rank;
        uint64_t age;
    } model[ENTRIES];
    uint64_t ages;
};

static void insert(struct rig *rig, unsigned index, int64_t rank, uint64_t now)
{
    rig->queue.heap = rig->heap;
    rig->entries[index] =
        (struct lull_queue_entry){.rank = rank, .queued_at = now, .weight = index + 1};
    lull_queue_insert(&rig->queue, &rig->entries[index]);
    rig->model[index].is_queued = true;
    rig->model[index].rank = rank;
    rig->model[index].age = rig->ages++;
}

static unsigned take(struct rig *rig, uint64_t now)
{
    unsigned index = (unsigned)(lull_queue_take(&rig->queue, now) - rig->entries);
    assert_true(rig->model[index].is_queued);
    rig->model[index].is_queued = false;
    return index;
}

/* ENTRIES if there is none. */
static unsigned find_first(const struct rig *rig, bool by_rank)
{
    unsigned best = ENTRIES;
    for (unsigned index = 0; index < ENTRIES; index++) {
        if (!rig->model[index].is_queued) {
            continue;
        }
        if (best == ENTRIES || (by_rank && rig->model[index].rank != rig->model[best].rank
                                    ? rig->model[index].rank > rig->model[best].rank
                                    : rig->model[index].age < rig->model[best].age)) {
            best = index;
        }
    }
    return best;
}

static void check_sums(const struct rig *rig)
{
    uint64_t count = 0;
    uint64_t weight = 0;
    uint64_t urgent = 0;
    for (unsigned index = 0; index < ENTRIES; index++) {
        if (rig->model[index].is_queued) {
            count++;
            weight += index + 1;
            urgent += rig->model[index].rank == LULL_RANK_URGENT;
        }
    }
    assert_true(rig->queue.count == count && rig->queue.weight == weight);
    assert_int_equal(rig->queue.urgent, urgent);
    assert_true(lull_queue_top_rank(&rig->queue) ==
                (count != 0 ? rig->model[find_first(rig, true)].rank : INT64_MIN));
}

static int64_t draw_rank(uint64_t *random, unsigned kinds)
{
    static const int64_t extremes[] = {INT_MIN, INT_MAX, LULL_RANK_URGENT};
    return test_below(random, 32) == 0 ? extremes[test_below(random, TEST_COUNT(extremes))]
                                       : (int64_t)test_below(random, kinds) - 1;
}

static void check_take(struct rig *rig, uint64_t now, unsigned *overtaken)
{
    unsigned top = find_first(rig, true);
    unsigned oldest = find_first(rig, false);
    bool counts = top != oldest && rig->model[top].rank != LULL_RANK_URGENT &&
                  now - rig->entries[oldest].queued_at >= LULL_QUEUE_PATIENCE_NS;
    *overtaken += counts;
    unsigned expected = *overtaken == LULL_QUEUE_TURNS ? oldest : top;
    assert_int_equal(take(rig, now), expected);
    *overtaken = expected == oldest ? 0 : *overtaken;
}

static void play(unsigned kinds, uint64_t step_ns)
{
    struct rig rig = {0};
    uint64_t random = test_seed(kinds + step_ns);
    unsigned overtaken = 0;
    for (uint64_t step = 0; step < STEPS / 8; step++) {
        unsigned index = (unsigned)test_below(&random, ENTRIES);
        /* The queue fills and empties in turn. */
        bool empties = step / 500 % 2 != 0;
        if (test_below(&random, 8) < (empties ? 6 : 1)) {
            if (rig.queue.count != 0) {
                check_take(&rig, step * step_ns, &overtaken);
            }
        } else if (!rig.model[index].is_queued) {
            insert(&rig, index, draw_rank(&random, kinds), step * step_ns);
        } else if (test_below(&random, 3) == 0) {
            lull_queue_remove(&rig.queue, &rig.entries[index]);
            rig.model[index].is_queued = false;
        } else {
            rig.model[index].rank = draw_rank(&random, kinds);
            lull_queue_set_rank(&rig.queue, &rig.entries[index], rig.model[index].rank);
        }
        check_sums(&rig);
    }
}

static void any_operations_agree_with_the_model(void **state)
{
    (void)state;
    static const unsigned kinds[] = {1, 2, 5, 1000};
    for (size_t index = 0; index < TEST_COUNT(kinds); index++) {
        play(kinds[index], 0);
        play(kinds[index], TEST_MS);
    }
}

static void a_stream_of_higher_ranks_starves_nobody(void **state)
{
    (void)state;
    struct rig rig = {0};
    for (unsigned index = 1; index < ENTRIES; index++) {
        insert(&rig, index, INT_MIN + (int)index, 0);
    }
    for (unsigned expected = 1; expected < ENTRIES; expected++) {
        for (unsigned turn = 1; turn <= LULL_QUEUE_TURNS; turn++) {
            if (!rig.model[0].is_queued) {
                insert(&rig, 0, INT_MAX, LULL_QUEUE_PATIENCE_NS);
            }
            assert_int_equal(take(&rig, LULL_QUEUE_PATIENCE_NS),
                             turn == LULL_QUEUE_TURNS ? expected : 0);
        }
    }
}

static void equal_ranks_share_one_place_in_the_heap(void **state)
{
    (void)state;
    struct rig rig = {0};
    for (unsigned index = 0; index < ENTRIES; index++) {
        insert(&rig, index, 7, 0);
    }
    for (unsigned index = 0; index < ENTRIES; index++) {
        assert_int_equal(rig.queue.heap_count, 1);
        assert_int_equal(take(&rig, 0), index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_operations_agree_with_the_model),
        cmocka_unit_test(a_stream_of_higher_ranks_starves_nobody),
        cmocka_unit_test(equal_ranks_share_one_place_in_the_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
