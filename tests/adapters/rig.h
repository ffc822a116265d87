/*
 * What each adapter's test program gives to the tests that all adapters share: a real queue, and a
 * sender that has no other way to reach it than the library.
 */
#ifndef LULL_TESTS_ADAPTERS_RIG_H
#define LULL_TESTS_ADAPTERS_RIG_H

#include <lull/adapter.h>

enum {
    RIG_WINDOW = 32 /* messages that may be sent and not yet handled */
};

struct rig_options {
    unsigned flags;
    unsigned batch;
    void (*release)(void *arg);
    void *arg;
};

/* Unless `thread_safe`, the queue relies on the source's lock where the library allows that. */
void rig_open(bool thread_safe);
void rig_close(void);

/* Adds a source named "rig", whose callbacks call stream_handle() and stream_handle_failure(). */
int rig_add(lull_engine *engine, const struct rig_options *options, lull_source **out);

/* The sender's side. False means: advance, and try again. */
bool rig_send(uint64_t id);
bool rig_send_doomed(void);
void rig_advance(void);

/* Posts an operation that fails, by the doomed message or by itself. The source is locked. */
void rig_receive_doomed(void);

struct rig_traits {
    bool signals;
    /* Its descriptor may stay readable, so that the engine has to stop relying on it. */
    bool may_signal_for_nothing;
    bool takes_batch;
};

/* Runs the shared tests, and returns how many failed. */
int rig_run_tests(struct rig_traits traits);

#endif
