/* Sends numbered messages to threads that wait in an engine, and checks each as it arrives. */
#ifndef LULL_TESTS_ADAPTERS_STREAM_H
#define LULL_TESTS_ADAPTERS_STREAM_H

#include "driver.h"

#include "support/support.h"

#include <stdatomic.h>

enum {
    STREAM_MESSAGES = 500,
    STREAM_WAITERS = 3
};

struct stream {
    lull_engine *engine;
    lull_source *source;
    /* Set before any traffic. */
    bool ordered;
    void (*before_handling)(lull_source *source, uint64_t first_id);
    /* Written by the sender. */
    uint64_t sent;
    /* Written by the callbacks. */
    atomic_uint_fast64_t handled;
    atomic_size_t largest_batch;
    atomic_uint failures;
    atomic_uint releases;
    atomic_bool added;
};

extern struct stream stream;

/* Makes an engine and opens the driver. */
void stream_open(bool thread_safe);
void stream_add(unsigned flags, unsigned batch);

/* Stops the waiters, destroys the engine, closes the driver, and checks that nothing was lost. */
void stream_close(void);

/* The waiters have no deadline, so a lost wake-up hangs the test. */
void stream_start_waiters(unsigned count);

/* The waiters return once `count` messages are handled. Neither call notifies them. */
void stream_set_target(uint64_t count);
void stream_join_waiters(void);

void stream_send(uint64_t count);

/* Sends with random pauses, and often lets the queue run dry. Ends with all of it handled. */
void stream_send_paced(uint64_t count, uint64_t seed);

/* Advances the sender, and nothing else, until the condition holds. */
void stream_await(lull_ready_fn ready, void *arg);
void stream_await_handled(uint64_t count);

/* Returns whether all waiting threads go to sleep for good, which they cannot if any polls. */
bool stream_becomes_idle(void);

/* For the driver's callbacks. */
void stream_handle(lull_source *source, const uint64_t *ids, size_t count);
void stream_handle_failure(void);

/* Asserts that a call failed with `error`, and that the error message has `words` in it. */
void assert_refused(int status, int error, const char *words);

#endif
