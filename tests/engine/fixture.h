/* What the engine's tests share: an engine for each test, and callbacks that count. */
#ifndef LULL_TESTS_ENGINE_FIXTURE_H
#define LULL_TESTS_ENGINE_FIXTURE_H

#include "support/support.h"

#include <lull/lull.h>

/* The test's engine. A test that destroys it itself sets this to NULL. */
extern lull_engine *engine;

#define ENGINE_TEST(test) cmocka_unit_test_setup_teardown(test, engine_set_up, engine_tear_down)

int engine_set_up(void **state);

/* Destroys the engine, and checks that it has left no descriptor open. */
int engine_tear_down(void **state);

/* These fill in `size`, add the object to the test's engine, and check that this succeeds. */
lull_source *add_source(lull_source_options options);
lull_descriptor *add_descriptor(lull_descriptor_options options);
lull_timer *add_timer(lull_timer_options options);

/* Each adds one to the atomic_uint that is its argument. count_poll() reports no events. */
void count_call(void *count);
int count_poll(lull_source *source, void *count);
void count_ready(lull_descriptor *descriptor, unsigned events, void *count);
void count_fire(lull_timer *timer, void *count);

/* Makes progress, with no deadline, until *value is at least `least`. */
void progress_to(const atomic_uint *value, unsigned least);

/* Makes one pass that checks everything. */
void full_pass(void);

/* Starts threads that make progress until `flag` is set. */
struct test_team *start_waiters(unsigned count, atomic_uint *flag);

/* Sets the flag, notifies the engine, and joins the threads. */
void stop_waiters(struct test_team *team, atomic_uint *flag);

/* These create a non-blocking eventfd, and add one to its count. */
int event_fd_create(void);
void event_fd_signal(int fd);

/* Resets the eventfd, and returns how many times it had been signalled. */
unsigned event_fd_drain(int fd);

#endif
