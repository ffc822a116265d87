/* How a blocked rank naps, on a made-up clock that each look and each sleep moves on. */
#include "support/support.h"

#include "mpi/idle.h"

#include <time.h>

#define IDLE_LOOK_NS 100
#define SLOW_LOOK_NS (100 * TEST_US)

static struct lull_board board;
struct lull_board *lull_board = &board;

static uint64_t now = 1000 * TEST_SECOND;
static unsigned naps;

TEST_WRAP(int, clock_gettime, (clockid_t clock, struct timespec *time))
{
    uint64_t ns = clock == CLOCK_MONOTONIC ? now : 0;
    *time = (struct timespec){(time_t)(ns / TEST_SECOND), (long)(ns % TEST_SECOND)};
    return 0;
}

TEST_WRAP(int, sched_yield, (void))
{
    return 0;
}

TEST_WRAP(void, lull_futex_wait,
          (_Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool punctual))
{
    (void)word;
    (void)expected;
    (void)shared;
    (void)punctual;
    CHECK(deadline != LULL_FOREVER);
    now = deadline > now ? deadline : now;
    naps++;
}

/* Looks in vain for `length`, and returns how late the last look was. */
static uint64_t look_for(uint64_t length)
{
    uint64_t end = now + length;
    while (now < end) {
        now += IDLE_LOOK_NS;
        lull_mpi_idle_pass();
    }
    return now - end;
}

static void look_slowly(void)
{
    now += SLOW_LOOK_NS;
    lull_mpi_idle_pass();
}

static unsigned naps_in_a_second(unsigned slow_looks)
{
    enum lull_mpi_call outer = lull_mpi_enter();
    naps = 0;
    for (unsigned part = 0; part <= slow_looks; part++) {
        look_for(TEST_SECOND / (slow_looks + 1));
        look_slowly();
    }
    lull_mpi_leave(outer);
    return naps;
}

/* Naps that began afresh would take over 50 more for each. */
static void a_stray_slow_look_costs_few_naps(void **state)
{
    (void)state;
    const unsigned slow_looks = 5;
    unsigned undisturbed = naps_in_a_second(0);
    assert_in_range(undisturbed, 100, 200);
    assert_in_range(naps_in_a_second(slow_looks), 100, undisturbed + 12 * slow_looks);
}

/* As when a large message arrives over TCP, in pieces that the library reads without a word. */
static void slow_looks_in_a_row_are_work(void **state)
{
    (void)state;
    for (uint64_t gap = 200 * TEST_US; gap < 50 * TEST_MS; gap += gap / 3) {
        enum lull_mpi_call outer = lull_mpi_enter();
        look_for(TEST_SECOND);
        look_slowly();
        assert_in_range(look_for(gap), 0, gap + 20 * TEST_US);
        look_slowly();
        for (int piece = 0; piece < 10; piece++) {
            assert_in_range(look_for(gap), 0, gap / 5 + 20 * TEST_US);
            look_slowly();
        }
        lull_mpi_leave(outer);
    }
}

static void the_next_call_begins_afresh(void **state)
{
    (void)state;
    for (uint64_t length = 200 * TEST_US; length < 50 * TEST_MS; length += length / 3) {
        enum lull_mpi_call outer = lull_mpi_enter();
        look_for(TEST_SECOND);
        look_slowly();
        lull_mpi_leave(outer);
        outer = lull_mpi_enter();
        assert_in_range(look_for(length), 0, length / 10 + 20 * TEST_US);
        lull_mpi_leave(outer);
    }
}

int main(void)
{
    test_setenv("LULL_CLOCK", "monotonic");
    lull_mpi_idle_prepare();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stray_slow_look_costs_few_naps),
        cmocka_unit_test(slow_looks_in_a_row_are_work),
        cmocka_unit_test(the_next_call_begins_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
