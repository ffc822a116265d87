/* What is added up over all the files: tasks by kind, stops, waits by call, counters. */
#ifndef LULL_REPORT_TALLY_H
#define LULL_REPORT_TALLY_H

#include "report/spread.h"

#include <stdbool.h>

/* An event that is being taken in. */
struct event {
    const json_t *all;
    const json_t *arguments;
    const char *name;
    double start_ns;
    double duration_ns;
    const char *bad_field; /* the first that was missing or of the wrong type, or NULL */
};

/* The field of `object`, which is a part of the event; 0 or "" if it is bad. */
double event_number(struct event *event, const json_t *object, const char *key);
const char *event_text(struct event *event, const json_t *object, const char *key);

/* Lull writes none longer. The limits on memory count on that. */
enum {
    EVENT_MOST_TEXT_BYTES = 1024
};

struct stops {
    struct spread to_stop;
    struct spread stopped;
    struct spread to_resume;
    double timed_out;
};

/*
 * Totals by a name that comes from the trace, so their number is limited: names after the first
 * TALLY_MOST_NAMES share one more entry.
 */
struct name_table {
    void *tree; /* of structs that start with a pointer to their name */
    size_t count;
    bool overflowed;
};

enum {
    TALLY_MOST_NAMES = 1000
};

/* All zeroes but for tally_init(). */
struct tally {
    struct name_table kinds; /* of task */
    struct name_table calls; /* in which there were long waits */
    struct stops stops;
    struct stops handshakes;
    struct spread waits;
    struct spread pauses;
    json_t *regimes;  /* regime -> reason -> count */
    json_t *counters; /* part -> name -> total */
    size_t label_count;
};

void tally_init(struct tally *tally);
void tally_task(struct tally *tally, struct event *event);
void tally_wait(struct tally *tally, const struct event *event);
void tally_stop(struct stops *stops, struct event *event);
void tally_regime(struct tally *tally, struct event *event);

/* An object's last total. Those named longest_* give their maximum, and the others their sum. */
void tally_counter(struct tally *tally, const char *part, const char *name, double total);

/* Moves everything into the summary, and frees the rest. */
void tally_finish(struct tally *tally, json_t *summary);

#endif
