/*
 * The interface through which the shared tests in contract.c drive one adapter. Each adapter's test
 * program implements it with a real queue, and a sender that reaches that queue through the queue's
 * own library.
 */
#ifndef LULL_TESTS_ADAPTERS_DRIVER_H
#define LULL_TESTS_ADAPTERS_DRIVER_H

#include <lull/adapter.h>

enum {
    DRIVER_WINDOW = 32 /* messages that may be sent and not yet handled */
};

struct driver_options {
    unsigned flags;
    unsigned batch;
    void (*release)(void *arg);
    void *arg;
};

/* Unless `thread_safe`, the queue relies on the source's lock where the library allows that. */
void driver_open(bool thread_safe);
void driver_close(void);

/* Adds a source named "driver", whose callbacks call stream_handle() and stream_handle_failure().
 */
int driver_add(lull_engine *engine, const struct driver_options *options, lull_source **out);

/* The sender's side. If a send returns false, call driver_advance() and try again. */
bool driver_send(uint64_t id);
bool driver_send_failing(void);
void driver_advance(void);

/* With the source locked, posts an operation that fails, at once or on the failing message. */
void driver_post_failing_receive(void);

struct driver_traits {
    bool signals;
    /* Its descriptor may stay readable, so that the engine has to stop relying on it. */
    bool may_signal_spuriously;
    bool takes_batch;
};

/* Runs the shared tests, and returns how many failed. */
int driver_run_tests(struct driver_traits traits);

#endif
