/* The two methods of copying into a ring, and the choice between them. */
#include "job/transport/shm/copy.h"
#include "support/support.h"
#include "sys/bypass.h"

#include <lull/wait.h>

enum {
    CASES = 600,
    MAX_PIECES = 4,
    MAX_PIECE_BYTES = 40000,
    MARGIN = 128,
    UNTOUCHED = 0x5a
};

static void vote(struct lull_copier *copier, bool for_bypassing)
{
    lull_copier_vote(copier, for_bypassing ? 4000 : 1000, 1000);
}

static void it_takes_two_trials_to_change_an_established_choice(void **state)
{
    (void)state;
    struct lull_copier copier = {0};
    for (int round = 0; round < 4; round++) {
        bool established = round % 2 != 0;
        for (int trial = 0; trial < 100; trial++) {
            vote(&copier, established);
        }
        vote(&copier, !established);
        assert_int_equal(lull_copier_bypasses(&copier), established);
        vote(&copier, !established);
        assert_int_equal(lull_copier_bypasses(&copier), !established);
    }
}

static void either_method_copies_the_pieces_and_touches_nothing_else(void **state)
{
    (void)state;
    static char source[MAX_PIECE_BYTES + MARGIN];
    static char expected[MAX_PIECES * MAX_PIECE_BYTES + 2 * MARGIN];
    static char target[sizeof expected];
    uint64_t random = test_seed(0);
    for (size_t index = 0; index < sizeof source; index++) {
        source[index] = (char)test_random(&random);
    }
    for (int index = 0; index < CASES; index++) {
        struct lull_copier copier = {.bytes_until_trial =
                                         test_below(&random, 2 * (size_t)MAX_PIECE_BYTES)};
        for (int trial = 0; trial < 3; trial++) {
            vote(&copier, index % 2 != 0);
        }
        memset(expected, UNTOUCHED, sizeof expected);
        memset(target, UNTOUCHED, sizeof target);
        struct iovec pieces[MAX_PIECES];
        size_t start = test_below(&random, MARGIN);
        size_t size = 0;
        for (size_t piece = 0; piece < MAX_PIECES; piece++) {
            size_t length = test_below(&random, MAX_PIECE_BYTES) >> test_below(&random, 2) * 8;
            pieces[piece] = (struct iovec){source + test_below(&random, MARGIN), length};
            memcpy(expected + start + size, pieces[piece].iov_base, length);
            size += length;
        }
        /* Copy in two fragments, as for a message that is larger than a packet. */
        struct lull_cursor cursor = {.next = pieces};
        size_t first = test_below(&random, size + 1);
        lull_copier_copy(&copier, &cursor, target + start, first);
        lull_copier_copy(&copier, &cursor, target + start + first, size - first);
        assert_true(memcmp(target, expected, sizeof target) == 0);
    }
}

static struct {
    LULL_OWN_LINE char line[LULL_LINE_BYTES];
    LULL_OWN_LINE atomic_uint turn;
    bool is_last;
} shared;

static bool is_turn(void *turn)
{
    return atomic_load_explicit(&shared.turn, memory_order_acquire) == *(unsigned *)turn;
}

static void check_and_refill(void *arg, unsigned index)
{
    (void)arg;
    char line[LULL_LINE_BYTES];
    struct test_budget budget = test_budget(200 * TEST_MS);
    bool is_last = false;
    for (unsigned turn = index; !is_last; turn += 2) {
        CHECK(lull_poll_until(is_turn, &turn, LULL_FOREVER) == 0);
        CHECK(shared.line[0] == (char)turn && shared.line[sizeof line - 1] == (char)turn);
        is_last = shared.is_last = shared.is_last || !test_budget_left(&budget);
        memset(line, (char)(turn + 1), sizeof line);
        lull_copy_bypassing(shared.line, line, sizeof line);
        atomic_store_explicit(&shared.turn, turn + 1, memory_order_release);
    }
}

static void a_release_store_publishes_bytes_that_bypass_the_caches(void **state)
{
    (void)state;
    test_team_run(2, check_and_refill, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_takes_two_trials_to_change_an_established_choice),
        cmocka_unit_test(either_method_copies_the_pieces_and_touches_nothing_else),
        cmocka_unit_test(a_release_store_publishes_bytes_that_bypass_the_caches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
