/*
 * Messages behind a slot that has been reserved and not published. The test makes the reservations
 * itself, as senders would that are then preempted.
 */
#include "job/transport/shm/overtake.h"

#include "job/fixture.h"

enum {
    QUEUE_BYTES = 64 * 1024,
    MAX_HOLES = 3,
    ROUNDS = 100
};

static unsigned late_messages;

/* A message's size and pattern show its place in the order. */
static size_t size_of(unsigned number)
{
    return number % 5 == 0 ? 100 + number % 900 : number % 49;
}

static void check_order(lull_job *from, const lull_message *message, void *arg)
{
    CHECK(message->size == size_of(atomic_load(&received)));
    check_pattern(from, message, arg);
}

static void count_late(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)message;
    (void)arg;
    late_messages++;
}

static struct lull_ring_shape shape(void)
{
    return (struct lull_ring_shape){job->rings.slots, QUEUE_BYTES};
}

static uint32_t reserve(uint32_t span, uint64_t *end)
{
    uint64_t start = 0;
    CHECK(lull_ring_reserve(job->rings.by_rank[0].ring, shape(), span, &start, end));
    return lull_position_slots(start);
}

static void publish(uint32_t count, uint32_t span, uint64_t end)
{
    struct lull_ring *ring = job->rings.by_rank[0].ring;
    struct lull_slot *slot = lull_ring_slot(ring, shape(), count);
    lull_slot_set_header(slot, (struct lull_packet_header){.handler = 1});
    if (span != 0) {
        slot->flags = LULL_SLOT_INDIRECT;
        slot->indirect.offset = 0;
        slot->indirect.end = (uint32_t)end;
    }
    lull_ring_publish(ring, shape(), count);
}

static void receive_all(unsigned count, bool waits)
{
    if (waits) {
        progress_to(&received, count);
    }
    while (atomic_load(&received) < count) {
        CHECK(lull_progress(lull_job_engine(job)) >= 0);
    }
}

static void send_past_holes(void)
{
    uint64_t random = test_seed(0);
    unsigned number = 0;
    unsigned all_holes = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct {
            uint32_t count;
            uint32_t span;
            uint64_t end;
        } holes[MAX_HOLES];
        unsigned hole_count = 1 + (unsigned)test_below(&random, MAX_HOLES);
        for (unsigned step = 0; step < 2 * hole_count; step++) {
            if (step < hole_count) {
                holes[step].span = (uint32_t)test_below(&random, 3) * LULL_LINE_BYTES;
                holes[step].count = reserve(holes[step].span, &holes[step].end);
            } else {
                unsigned chosen = round % 4 < 2 ? step - hole_count : 2 * hole_count - 1 - step;
                publish(holes[chosen].count, holes[chosen].span, holes[chosen].end);
            }
            for (uint64_t left = test_below(&random, 6); left > 0; left--) {
                CHECK(send_pattern(0, 0, size_of(number++), LULL_ORDERED, 0) == 0);
            }
            receive_all(number, round % 2 == 0);
        }
        quiesce();
        all_holes += hole_count;
        CHECK(late_messages == all_holes && atomic_load(&received) == number);
    }
}

static void messages_pass_stalled_senders_and_keep_their_order(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 1,
                           .run = send_past_holes,
                           .handlers = {check_order, count_late},
                           .queue_size = QUEUE_BYTES});
}

static void send_fragments_past_a_hole(void)
{
    uint64_t end = 0;
    uint32_t count = reserve(0, &end);
    CHECK(send_pattern(0, 0, QUEUE_BYTES / 2 + 1, 0, 0) == 0);
    progress_to(&received, 1);
    publish(count, 0, end);
    quiesce();
    CHECK(late_messages == 1 && atomic_load(&received) == 1);
}

static void a_fragmented_message_passes_a_stalled_sender(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 1,
                           .run = send_fragments_past_a_hole,
                           .handlers = {check_pattern, count_late},
                           .queue_size = QUEUE_BYTES});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_pass_stalled_senders_and_keep_their_order),
        cmocka_unit_test(a_fragmented_message_passes_a_stalled_sender),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
