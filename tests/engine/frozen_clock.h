/*
 * A clock that any thread may read and only the test advances, for engines with sleeping threads.
 * It is far ahead of the kernel's clock, so the leader's timerfd is recorded but does not expire.
 */
#ifndef LULL_TESTS_ENGINE_FROZEN_CLOCK_H
#define LULL_TESTS_ENGINE_FROZEN_CLOCK_H

#include "engine/queue.h"

void frozen_advance(uint64_t ns);

/* Returns once the timerfd has been set to between `least` and `most` ns from now. */
void frozen_await_timeout(uint64_t least, uint64_t most);

/* Moves the clock to the time that the timerfd is set to, and makes it expire. */
void frozen_expire_timeout(void);

/* How many threads are on standby or deferred, and will stay asleep until the clock moves or a
 * notify. */
unsigned frozen_standby_count(void);

#endif
