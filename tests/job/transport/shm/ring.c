/*
 * The ring against a model that knows who owns each line: random reservations, publications, takes
 * and frees, in any order that threads could make them, and across the wrap of both counts.
 */
#include "job/transport/shm/fast_path.h"
#include "support/support.h"

#include <stdlib.h>

enum {
    SLOTS = 8,
    LINES = 32,
    BYTES = LINES * LULL_LINE_BYTES,
    STEPS = 20000,
    RUNS = 30
};

static const struct lull_ring_shape shape = {SLOTS, BYTES};

LULL_THREAD_LOCAL const void *lull_next_line_hint;

enum stage {
    EMPTY,
    RESERVED,
    PUBLISHED,
    TAKEN
};

struct model {
    struct lull_ring *ring;
    _Atomic uint64_t finished[SLOTS];
    uint64_t head;
    bool armed;
    unsigned held;
    unsigned passed;
    bool line_is_held[LINES];
    struct packet {
        enum stage stage;
        uint32_t span;
        uint32_t first_line;
        uint64_t start;
        uint64_t end;
    } packets[SLOTS];
};

static void hold_lines(struct model *model, const struct packet *packet, bool held)
{
    for (uint32_t line = 0; line < packet->span / LULL_LINE_BYTES; line++) {
        assert_in_range(packet->first_line + line, 0, LINES - 1);
        assert_int_not_equal(model->line_is_held[packet->first_line + line], held);
        model->line_is_held[packet->first_line + line] = held;
    }
}

static void reserve(struct model *model, uint32_t span, bool try_fast_path)
{
    uint64_t start = atomic_load(&model->ring->tail);
    uint64_t end = 0;
    uint32_t count = 0;
    if (try_fast_path && span == 0 && lull_ring_try_reserve_slot(model->ring, shape, &count)) {
        assert_false(model->armed);
        assert_int_equal(count, lull_position_slots(start));
        end = atomic_load(&model->ring->tail);
    } else if (!lull_ring_reserve(model->ring, shape, span, &start, &end)) {
        assert_int_not_equal(model->held, 0);
        return;
    }
    /* Only the first sender after the ring has been armed must wake the receiver. */
    assert_int_equal(start & LULL_POSITION_FLAG, model->armed);
    model->armed = false;
    struct packet *packet = &model->packets[lull_position_slots(start) % SLOTS];
    assert_int_equal(packet->stage, EMPTY);
    *packet = (struct packet){RESERVED, span, ((uint32_t)end - span) % BYTES / LULL_LINE_BYTES,
                              start & ~LULL_POSITION_FLAG, end};
    hold_lines(model, packet, true);
    model->held++;
}

static void take(struct model *model, bool rewind)
{
    struct packet *packet = &model->packets[lull_position_slots(model->head) % SLOTS];
    bool is_published =
        lull_ring_peek(model->ring, shape, lull_position_slots(model->head)) != NULL;
    assert_int_equal(is_published, packet->stage == PUBLISHED);
    if (is_published) {
        assert_int_equal(packet->start, model->head);
        packet->stage = TAKEN;
        packet->end = rewind ? lull_ring_rewind(model->ring, shape, packet->end) : packet->end;
        model->head = packet->end;
    }
}

static void advance_packet(struct model *model, struct packet *packet)
{
    if (packet->stage == RESERVED) {
        lull_ring_publish(model->ring, shape, lull_position_slots(packet->start));
        packet->stage = PUBLISHED;
    } else if (packet->stage == TAKEN) {
        lull_ring_free(model->ring, shape, model->finished, packet->start, packet->end);
        hold_lines(model, packet, false);
        packet->stage = EMPTY;
        model->held--;
        model->passed++;
    }
}

static void arm(struct model *model)
{
    enum stage next = model->packets[lull_position_slots(model->head) % SLOTS].stage;
    model->armed = lull_ring_arm(model->ring, model->head);
    assert_int_equal(model->armed, next == EMPTY || next == TAKEN);
}

static void step(struct model *model, uint64_t *random)
{
    uint64_t kind = test_below(random, 20);
    if (kind < 4) {
        uint32_t lines = (uint32_t)(test_below(random, 2) * test_below(random, LINES / 2 + 1));
        reserve(model, lines * LULL_LINE_BYTES, test_below(random, 2));
    } else if (kind < 8) {
        take(model, test_below(random, 4) == 0);
    } else if (kind == 8) {
        arm(model);
    } else {
        advance_packet(model, &model->packets[test_below(random, SLOTS)]);
    }
    if (model->held == 0) {
        assert_int_equal(atomic_load(&model->ring->freed), model->head);
    }
}

static void it_agrees_with_the_model(void **state)
{
    (void)state;
    for (unsigned run = 0; run < RUNS; run++) {
        uint64_t random = test_seed(run);
        struct model model = {.ring =
                                  aligned_alloc(_Alignof(struct lull_ring), lull_ring_size(shape))};
        CHECK(model.ring != NULL);
        memset(model.ring, 0, lull_ring_size(shape));
        /* Start as if nearly 2^32 packets and bytes had passed, so that both counts wrap. */
        uint32_t count = 0U - (uint32_t)test_below(&random, 300);
        model.head =
            lull_position(count, 0U - LULL_LINE_BYTES * (uint32_t)test_below(&random, 999));
        model.ring->tail = model.ring->freed = model.ring->freed_cached = model.head;
        for (uint32_t past = count - SLOTS; past != count; past++) {
            lull_ring_publish(model.ring, shape, past);
        }
        for (int index = 0; index < STEPS; index++) {
            step(&model, &random);
        }
        assert_in_range(model.passed, 400, STEPS);
        free(model.ring);
    }
}

static void a_small_copy_is_exact_at_every_size(void **state)
{
    (void)state;
    for (size_t size = 0; size <= LULL_SLOT_BYTES; size++) {
        char from[LULL_SLOT_BYTES];
        char to[LULL_SLOT_BYTES + 2] = {0};
        for (size_t index = 0; index < sizeof from; index++) {
            from[index] = (char)(index + 1);
        }
        lull_copy_small(to + 1, from, size);
        for (size_t index = 0; index < sizeof to; index++) {
            assert_int_equal(to[index], index <= size ? index : 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_the_model),
        cmocka_unit_test(a_small_copy_is_exact_at_every_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
