/* Summarises one trace file, which holds the events of one process. */
#ifndef LULL_CLI_REPORT_PROCESS_H
#define LULL_CLI_REPORT_PROCESS_H

#include "report/format.h"
#include "report/totals.h"

struct process {
    struct totals *totals;
    json_t *summary;      /* the process's entry in the report; NULL before its first event */
    json_t *thread_names; /* by thread id */
    json_t *late_threads; /* the threads that were last to stop, by thread id */
    json_t *objects;      /* the latest counters of each live object, by part and id */
    json_t *throttled;    /* the pools that are throttled now, by id */
    size_t entries;       /* the number of counters in `objects` */
    double first_ns;
    double last_ns;
    double throttled_since_ns;
    double throttled_ns;
    double stops;
    bool has_pool;
    char problem[256];
};

void process_init(struct process *process, struct totals *totals);

/* Returns false, and sets `problem`, if the event is invalid or out of place. */
bool process_read_event(struct process *process, const json_t *json);

/* Frees the process. Returns its entry for the report, or NULL if it had no event. */
json_t *process_finish(struct process *process);

/* Returns the name under which such an entry is shown, such as "app rank 3" or "server 4711". */
struct escaped_text process_title(const json_t *process);

#endif
