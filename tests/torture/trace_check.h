/* Counts the events in rank 0's trace as it grows, and frees the disk space of what it has read. */
#ifndef LULL_TESTS_TORTURE_TRACE_CHECK_H
#define LULL_TESTS_TORTURE_TRACE_CHECK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct trace_check {
    char folder[32]; /* "" if the run is not traced */
    off_t offset;    /* the start of the first line that has not been counted */
    uint64_t tasks;
    uint64_t stops;
};

/* Creates the folder for the trace. */
void trace_check_open(struct trace_check *check);

/* Counts the events that have been written since the last call. */
void trace_check_poll(struct trace_check *check);

/*
 * Returns whether the finished trace has each task and stop exactly once, apart from those that it
 * reports as dropped. If so, it deletes the trace.
 */
bool trace_check_close(struct trace_check *check, uint64_t tasks, uint64_t stops);

#endif
