/*
 * The trace's ring buffer: each event is consumed once and in its producer's order, or is counted
 * as dropped.
 */
#include "support/support.h"

#include "trace/ring.h"

#include <signal.h>
#include <string.h>

enum {
    PRODUCERS = 4,
    /* Signal handlers count as one more producer, whose events have no order. */
    HANDLERS = PRODUCERS,
    CAPACITY = 32,
    UNRESERVED_SLOTS = CAPACITY - CAPACITY / 8
};

static atomic_ulong offered;
static atomic_ulong refused;
static atomic_bool done;
static uint64_t consumed;
static uint64_t last_number[PRODUCERS + 1];

static int start(void **state)
{
    (void)state;
    offered = 0;
    refused = 0;
    consumed = 0;
    memset(last_number, 0, sizeof last_number);
    return lull_trace_ring_create(CAPACITY * sizeof(struct lull_trace_slot));
}

static void fill(struct lull_trace_slot *slot, unsigned producer, uint64_t number)
{
    slot->thread = (pid_t)producer;
    slot->time = number;
    for (size_t index = 0; index < LULL_TRACE_SLOT_COUNTS; index++) {
        slot->probe.totals[index] = number * (producer + 1) + index;
    }
    lull_trace_ring_publish(slot);
}

static bool offer(enum lull_trace_event_type type, unsigned producer, uint64_t number)
{
    struct lull_trace_slot *slot = lull_trace_ring_claim(type);
    offered++;
    refused += slot == NULL;
    if (slot != NULL) {
        fill(slot, producer, number);
    }
    return slot != NULL;
}

static void consume(const struct lull_trace_slot *slot)
{
    unsigned producer = (unsigned)slot->thread;
    CHECK(producer == HANDLERS || slot->time > last_number[producer]);
    last_number[producer] = slot->time;
    for (size_t index = 0; index < LULL_TRACE_SLOT_COUNTS; index++) {
        CHECK(slot->probe.totals[index] == slot->time * (producer + 1) + index);
    }
    consumed++;
}

static void the_ring_agrees_with_a_model(void **state)
{
    (void)state;
    uint64_t random = test_seed(1);
    uint64_t queued = 0;
    for (uint64_t number = 1; number < 20000; number++) {
        if (test_below(&random, CAPACITY) == 0) {
            uint64_t before = consumed;
            lull_trace_ring_drain(consume, false);
            assert_int_equal(consumed - before, queued);
            queued = 0;
            continue;
        }
        bool is_reserved = test_below(&random, 4) == 0;
        bool fits = queued < (is_reserved ? CAPACITY : UNRESERVED_SLOTS);
        assert_int_equal(
            offer(is_reserved ? LULL_TRACE_EVENT_THROTTLE : LULL_TRACE_EVENT_TASK, 0, number),
            fits);
        queued += fits;
    }
    assert_true(refused > 0);
    assert_int_equal(lull_trace_ring_dropped(), refused);
}

static void a_stopped_producer_blocks_no_other(void **state)
{
    (void)state;
    struct lull_trace_slot *unfinished = lull_trace_ring_claim(LULL_TRACE_EVENT_TASK);
    for (uint64_t number = 1; number <= CAPACITY; number++) {
        assert_int_equal(offer(LULL_TRACE_EVENT_TASK, 1, number), number < UNRESERVED_SLOTS);
    }
    lull_trace_ring_drain(consume, false);
    assert_int_equal(consumed, 0);
    fill(unfinished, 0, 1);
    lull_trace_ring_drain(consume, false);
    assert_int_equal(consumed, UNRESERVED_SLOTS);
}

static void the_last_drain_counts_what_is_unfinished(void **state)
{
    (void)state;
    offer(LULL_TRACE_EVENT_TASK, 0, 1);
    lull_trace_ring_claim(LULL_TRACE_EVENT_TASK);
    offer(LULL_TRACE_EVENT_TASK, 0, 2);
    lull_trace_ring_drain(consume, true);
    assert_int_equal(consumed, 2);
    assert_int_equal(lull_trace_ring_dropped(), 1);
}

static void the_consumer_is_woken_long_before_the_ring_is_full(void **state)
{
    (void)state;
    for (uint64_t number = 1; number < 4 * CAPACITY;) {
        uint32_t ticket = *lull_trace_ring_doorbell();
        for (unsigned count = 0; count < CAPACITY / 4; count++) {
            offer(LULL_TRACE_EVENT_TASK, 0, number++);
        }
        assert_int_not_equal(*lull_trace_ring_doorbell(), ticket);
        lull_trace_ring_drain(consume, false);
    }
}

static void produce(void *unused, unsigned index)
{
    (void)unused;
    uint64_t random = test_seed(index);
    for (uint64_t number = 1; !done; number++) {
        offer(LULL_TRACE_EVENT_TASK, index, number);
        test_random_pause(&random);
    }
}

static void produce_in_handler(int signal)
{
    offer(LULL_TRACE_EVENT_WAIT, HANDLERS, (uint64_t)signal);
}

static void every_event_of_threads_and_signal_handlers_is_consumed_or_counted(void **state)
{
    (void)state;
    test_on_signal(produce_in_handler);
    struct test_team *team = test_team_start(PRODUCERS, produce, NULL);
    struct test_budget budget = test_budget(400 * TEST_MS);
    while (test_budget_left(&budget) || consumed < 10 * CAPACITY) {
        test_team_signal(team);
        lull_trace_ring_drain(consume, false);
    }
    done = true;
    test_team_join(team);
    lull_trace_ring_drain(consume, true);
    assert_int_equal(consumed + refused, offered);
    assert_int_equal(lull_trace_ring_dropped(), refused);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_ring_agrees_with_a_model, start),
        cmocka_unit_test_setup(a_stopped_producer_blocks_no_other, start),
        cmocka_unit_test_setup(the_last_drain_counts_what_is_unfinished, start),
        cmocka_unit_test_setup(the_consumer_is_woken_long_before_the_ring_is_full, start),
        cmocka_unit_test_setup(every_event_of_threads_and_signal_handlers_is_consumed_or_counted,
                               start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
