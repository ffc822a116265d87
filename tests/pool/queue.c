/* Compares the queue with a model that searches every entry. */
#include "pool/queue.h"
#include "support/support.h"

enum {
    ENTRIES = 96,
    STEPS = TEST_UNDER_TSAN ? 20000 : 200000
};

struct fixture {
    struct lull_queue queue;
    struct lull_queue_entry *heap[ENTRIES];
    struct lull_queue_entry entries[ENTRIES];
    struct {
        bool is_queued;
        int64_t priority;
        uint64_t age;
    } model[ENTRIES];
    uint64_t ages;
};

static void insert(struct fixture *fixture, unsigned index, int64_t priority, uint64_t now)
{
    fixture->queue.heap = fixture->heap;
    fixture->entries[index] =
        (struct lull_queue_entry){.priority = priority, .queued_at = now, .weight = index + 1};
    lull_queue_insert(&fixture->queue, &fixture->entries[index]);
    fixture->model[index].is_queued = true;
    fixture->model[index].priority = priority;
    fixture->model[index].age = fixture->ages++;
}

static unsigned take(struct fixture *fixture, uint64_t now)
{
    unsigned index = (unsigned)(lull_queue_take(&fixture->queue, now) - fixture->entries);
    assert_true(fixture->model[index].is_queued);
    fixture->model[index].is_queued = false;
    return index;
}

/* Returns the model's first entry by priority or by age, or ENTRIES if it is empty. */
static unsigned find_first(const struct fixture *fixture, bool by_priority)
{
    unsigned best = ENTRIES;
    for (unsigned index = 0; index < ENTRIES; index++) {
        if (!fixture->model[index].is_queued) {
            continue;
        }
        if (best == ENTRIES ||
            (by_priority && fixture->model[index].priority != fixture->model[best].priority
                 ? fixture->model[index].priority > fixture->model[best].priority
                 : fixture->model[index].age < fixture->model[best].age)) {
            best = index;
        }
    }
    return best;
}

static void check_sums(const struct fixture *fixture)
{
    uint64_t count = 0;
    uint64_t weight = 0;
    uint64_t urgent = 0;
    for (unsigned index = 0; index < ENTRIES; index++) {
        if (fixture->model[index].is_queued) {
            count++;
            weight += index + 1;
            urgent += fixture->model[index].priority == LULL_PRIORITY_URGENT;
        }
    }
    assert_true(fixture->queue.count == count && fixture->queue.weight == weight);
    assert_int_equal(fixture->queue.urgent, urgent);
    assert_true(lull_queue_top_priority(&fixture->queue) ==
                (count != 0 ? fixture->model[find_first(fixture, true)].priority : INT64_MIN));
}

static int64_t random_priority(uint64_t *random, unsigned levels)
{
    static const int64_t extremes[] = {INT_MIN, INT_MAX, LULL_PRIORITY_URGENT};
    return test_below(random, 32) == 0 ? extremes[test_below(random, TEST_COUNT(extremes))]
                                       : (int64_t)test_below(random, levels) - 1;
}

static void check_take(struct fixture *fixture, uint64_t now, unsigned *bypasses)
{
    unsigned top = find_first(fixture, true);
    unsigned oldest = find_first(fixture, false);
    bool counts = top != oldest && fixture->model[top].priority != LULL_PRIORITY_URGENT &&
                  now - fixture->entries[oldest].queued_at >= LULL_QUEUE_AGING_NS;
    *bypasses += counts;
    unsigned expected = *bypasses == LULL_QUEUE_AGING_PERIOD ? oldest : top;
    assert_int_equal(take(fixture, now), expected);
    *bypasses = expected == oldest ? 0 : *bypasses;
}

static void run_random_operations(unsigned levels, uint64_t step_ns)
{
    struct fixture fixture = {0};
    uint64_t random = test_seed(levels + step_ns);
    unsigned bypasses = 0;
    for (uint64_t step = 0; step < STEPS / 8; step++) {
        unsigned index = (unsigned)test_below(&random, ENTRIES);
        /* The queue alternately fills and empties. */
        bool empties = step / 500 % 2 != 0;
        if (test_below(&random, 8) < (empties ? 6 : 1)) {
            if (fixture.queue.count != 0) {
                check_take(&fixture, step * step_ns, &bypasses);
            }
        } else if (!fixture.model[index].is_queued) {
            insert(&fixture, index, random_priority(&random, levels), step * step_ns);
        } else if (test_below(&random, 3) == 0) {
            lull_queue_remove(&fixture.queue, &fixture.entries[index]);
            fixture.model[index].is_queued = false;
        } else {
            fixture.model[index].priority = random_priority(&random, levels);
            lull_queue_set_priority(&fixture.queue, &fixture.entries[index],
                                    fixture.model[index].priority);
        }
        check_sums(&fixture);
    }
}

static void any_operations_agree_with_the_model(void **state)
{
    (void)state;
    static const unsigned levels[] = {1, 2, 5, 1000};
    for (size_t index = 0; index < TEST_COUNT(levels); index++) {
        run_random_operations(levels[index], 0);
        run_random_operations(levels[index], TEST_MS);
    }
}

static void a_stream_of_higher_priorities_starves_no_entry(void **state)
{
    (void)state;
    struct fixture fixture = {0};
    for (unsigned index = 1; index < ENTRIES; index++) {
        insert(&fixture, index, INT_MIN + (int)index, 0);
    }
    for (unsigned expected = 1; expected < ENTRIES; expected++) {
        for (unsigned step = 1; step <= LULL_QUEUE_AGING_PERIOD; step++) {
            if (!fixture.model[0].is_queued) {
                insert(&fixture, 0, INT_MAX, LULL_QUEUE_AGING_NS);
            }
            assert_int_equal(take(&fixture, LULL_QUEUE_AGING_NS),
                             step == LULL_QUEUE_AGING_PERIOD ? expected : 0);
        }
    }
}

static void equal_priorities_share_one_heap_position(void **state)
{
    (void)state;
    struct fixture fixture = {0};
    for (unsigned index = 0; index < ENTRIES; index++) {
        insert(&fixture, index, 7, 0);
    }
    for (unsigned index = 0; index < ENTRIES; index++) {
        assert_int_equal(fixture.queue.heap_count, 1);
        assert_int_equal(take(&fixture, 0), index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_operations_agree_with_the_model),
        cmocka_unit_test(a_stream_of_higher_priorities_starves_no_entry),
        cmocka_unit_test(equal_priorities_share_one_heap_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
