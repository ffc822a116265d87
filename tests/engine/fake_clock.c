/* The wrappers that put the fake clocks of fake_clock.h in place of the real ones. */
#include "engine/fake_clock.h"

uint64_t fake_now = 1000 * TEST_SECOND;
uint64_t fake_ticks = 5 * TEST_SECOND;
unsigned tick_reads;
unsigned now_reads;
bool ticks_are_a_counter = true;

void advance(uint64_t ns)
{
    fake_now += ns;
    fake_ticks += ns;
}

TEST_WRAP(uint64_t, lull_now, (void))
{
    now_reads++;
    return fake_now;
}

TEST_WRAP(uint64_t, lull_ticks, (void))
{
    tick_reads++;
    return ticks_are_a_counter ? fake_ticks : fake_now;
}

TEST_WRAP(uint64_t, lull_ns_to_ticks, (uint64_t ns))
{
    return ns;
}

TEST_WRAP(bool, lull_clock_uses_counter, (void))
{
    return ticks_are_a_counter;
}
