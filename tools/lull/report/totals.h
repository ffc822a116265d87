/* What is added up over all the trace files: tasks by kind, stops, waits by call, and counters. */
#ifndef LULL_CLI_REPORT_TOTALS_H
#define LULL_CLI_REPORT_TOTALS_H

#include "report/histogram.h"

#include <stdbool.h>

/* The event that is being read. */
struct event {
    const json_t *all;
    const json_t *arguments;
    const char *name;
    double start_ns;
    double duration_ns;
    const char *bad_field; /* the first field that was missing or invalid, or NULL */
};

/*
 * These return a field of `object`, which is the event or a part of it. If the field is missing or
 * invalid, they set `bad_field` and return 0 or "".
 */
double event_number(struct event *event, const json_t *object, const char *key);
const char *event_text(struct event *event, const json_t *object, const char *key);

enum {
    /* lull never writes a longer string. The report's memory limits rely on this. */
    EVENT_MAX_TEXT_BYTES = 1024,
    TOTALS_MAX_NAMES = 1000
};

struct stops {
    struct histogram to_stop;
    struct histogram stopped;
    struct histogram to_resume;
    double timed_out;
};

/*
 * Entries keyed by names from the trace. To bound the memory, all names after the first
 * TOTALS_MAX_NAMES share one extra entry.
 */
struct name_table {
    /* Sorted by name. Each is a struct that starts with a pointer to its name. */
    void *entries[TOTALS_MAX_NAMES + 1];
    size_t count;
    bool overflowed;
};

/* Zero it, and then call totals_init(). */
struct totals {
    struct name_table kinds; /* kinds of task */
    struct name_table calls; /* the calls that had long waits */
    struct stops stops;
    struct stops handshakes;
    struct histogram waits;
    struct histogram pauses;
    json_t *regimes;  /* regime -> reason -> count */
    json_t *counters; /* part -> name -> total */
    size_t label_count;
};

void totals_init(struct totals *totals);
/* Each of these adds one event of its type. */
void totals_add_task(struct totals *totals, struct event *event);
void totals_add_wait(struct totals *totals, const struct event *event);
void totals_add_stop(struct stops *stops, struct event *event);
void totals_add_regime(struct totals *totals, struct event *event);

/* Adds an object's final counter to the sum, or for a longest_* counter keeps the maximum. */
void totals_add_counter(struct totals *totals, const char *part, const char *name, double total);

/* Moves everything into the summary, and frees the rest. */
void totals_finish(struct totals *totals, json_t *summary);

#endif
