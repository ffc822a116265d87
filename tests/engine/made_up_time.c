#include "engine/made_up_time.h"

uint64_t made_up_now = 1000 * TEST_SECOND;
uint64_t made_up_ticks = 5 * TEST_SECOND;
unsigned tick_reads;
unsigned now_reads;
bool ticks_are_a_counter = true;

void advance(uint64_t ns)
{
    made_up_now += ns;
    made_up_ticks += ns;
}

TEST_WRAP(uint64_t, lull_now, (void))
{
    now_reads++;
    return made_up_now;
}

TEST_WRAP(uint64_t, lull_ticks, (void))
{
    tick_reads++;
    return ticks_are_a_counter ? made_up_ticks : made_up_now;
}

TEST_WRAP(uint64_t, lull_ns_to_ticks, (uint64_t ns))
{
    return ns;
}

TEST_WRAP(bool, lull_clock_uses_counter, (void))
{
    return ticks_are_a_counter;
}
