/* Compares the summaries of two runs, for --compare. */
#ifndef LULL_CLI_REPORT_CHANGES_H
#define LULL_CLI_REPORT_CHANGES_H

#include "report/format.h"

/* Returns an array of the differences, the most important first. */
json_t *changes_list(const json_t *before, const json_t *after);

/* Formats one of a change's two values. `key` is "before" or "after". */
struct short_text changes_format(const json_t *change, const char *key);

#endif
