/*
 * Fakes of both of the engine's clocks, which only the test advances. A tick is a nanosecond. A
 * test that includes this is built with FAKE_CLOCK (see CMakeLists.txt), and must never really
 * sleep.
 */
#ifndef LULL_TESTS_ENGINE_FAKE_CLOCK_H
#define LULL_TESTS_ENGINE_FAKE_CLOCK_H

#include "engine/fixture.h"

extern uint64_t fake_now;
extern uint64_t fake_ticks;
extern unsigned tick_reads;
extern unsigned now_reads;

/* Whether ticks appear to come from the CPU's counter, as opposed to the monotonic clock. */
extern bool ticks_are_a_counter;

void advance(uint64_t ns);

#endif
