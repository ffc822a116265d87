/* Merges the two traces of a process that has both the preload and liblull. */
#ifndef LULL_CLI_REPORT_MERGE_H
#define LULL_CLI_REPORT_MERGE_H

#include "values.h"

/* Replaces each such pair in the array with one process. */
void merge_preload_traces(json_t *processes);

#endif
