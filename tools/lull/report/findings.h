/* Picks out what is notable in a summary. docs/trace.md lists the thresholds. */
#ifndef LULL_CLI_REPORT_FINDINGS_H
#define LULL_CLI_REPORT_FINDINGS_H

#include "values.h"

/* Returns an array of messages for the user, the most important first. */
json_t *findings_list(const json_t *summary);

#endif
