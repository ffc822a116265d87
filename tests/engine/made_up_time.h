/*
 * Both of the engine's clocks, moved by the test alone. A test that includes this builds with
 * MADE_UP_TIME (CMakeLists.txt), and never really sleeps in the engine. A tick is a nanosecond.
 */
#ifndef LULL_TESTS_ENGINE_MADE_UP_TIME_H
#define LULL_TESTS_ENGINE_MADE_UP_TIME_H

#include "engine/fixture.h"

extern uint64_t made_up_now;
extern uint64_t made_up_ticks;
extern unsigned tick_reads;
extern unsigned now_reads;

/* Whether lull is told that ticks are the CPU's counter, and not the monotonic clock. */
extern bool ticks_are_a_counter;

void advance(uint64_t ns);

#endif
