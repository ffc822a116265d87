/*
 * A clock that any thread reads and only the test moves, for engines with sleeping threads. It runs
 * far ahead of the kernel's, so the watcher's alarm is recorded and does not go off.
 */
#ifndef LULL_TESTS_ENGINE_STILL_TIME_H
#define LULL_TESTS_ENGINE_STILL_TIME_H

#include "engine/queue.h"

void still_advance(uint64_t ns);

/* Returns once an alarm has been set for between `least` and `most` ns from now. */
void still_await_alarm(uint64_t least, uint64_t most);

/* The threads that stand aside, and will until the clock moves or the engine is notified. */
unsigned still_nappers(void);

#endif
