/* One file's events, which are one process's. */
#ifndef LULL_REPORT_PROCESS_H
#define LULL_REPORT_PROCESS_H

#include "report/tally.h"

struct process {
    struct tally *tally;
    json_t *facts; /* what the summary will say of it; NULL until its first event has been taken */
    json_t *thread_names; /* by id */
    json_t *late_threads; /* by id */
    json_t *objects;      /* the counters of those that still exist, by part and id */
    json_t *throttled;    /* the pools that are, by id */
    size_t entries;       /* the counters in `objects` */
    double first_ns;
    double last_ns;
    double throttled_since_ns;
    double throttled_ns;
    double stops;
    bool has_pool;
    char problem[256];
};

void process_init(struct process *process, struct tally *tally);

/* Returns false, with `problem` set, for an event that a lull trace cannot have there. */
bool process_take(struct process *process, const json_t *json);

/* Frees the process. Returns its facts, or NULL if it had no event. */
json_t *process_finish(struct process *process);

#endif
