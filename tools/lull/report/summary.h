/*
 * The facts of a report are gathered once, as the JSON that --json prints and docs/trace.md
 * describes. The text and the page are views of that.
 */
#ifndef LULL_REPORT_SUMMARY_H
#define LULL_REPORT_SUMMARY_H

#include "report/inputs.h"
#include "report/values.h"

#include <stdio.h>

enum {
    SUMMARY_VERSION = 1
};

/* Reads the files. Returns NULL after a message. */
json_t *summary_read(struct inputs *inputs);

/* Such as "rank 3" or "server 4711". */
struct shown summary_name_process(const json_t *process);

/* The sum of an object's numbers, such as those of "cpu". */
double summary_total(json_t *parts);

/* Makes one process of two that are the same one, traced by the MPI preload and by liblull. */
void twins_merge(json_t *processes);

/* Sentences about what stands out, the weightiest first. */
json_t *findings_list(const json_t *summary);

/* What differs between two summaries, ranked. */
json_t *changes_list(const json_t *before, const json_t *after);

/* A change's value, under the key "before" or "after". */
struct phrase changes_say(const json_t *change, const char *key);

/* Each takes a summary or a comparison. */
void plain_print(const json_t *report);
void page_write(const json_t *report, FILE *file);

#endif
