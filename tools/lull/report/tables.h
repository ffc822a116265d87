/*
 * Builds the tables that the text and the HTML page both show. A table is a JSON object {title,
 * alignments, rows}. `alignments` has an 'l' or an 'r' for each column. `rows` is an array of
 * arrays of strings, and the first row holds the headings.
 *
 * A summary's tables omit each row whose numbers are all zero, and each column that is all blank or
 * zero.
 */
#ifndef LULL_CLI_REPORT_TABLES_H
#define LULL_CLI_REPORT_TABLES_H

#include "report/format.h"

enum {
    TABLES_MAX_COLUMNS = 8,
    TABLES_CPU_PARTS = 4
};

/* The parts of the CPU time, in the order in which they are shown. */

extern const struct cpu_part {
    const char *name;
    const char *key;
} tables_cpu_parts[TABLES_CPU_PARTS];

/* Returns the report's first line, such as "5 processes on node7, for 2.01 s on average". */
struct escaped_text tables_overview(const json_t *summary);

/* Returns the table of CPU time, or NULL if it would be empty. */
json_t *tables_cpu(const json_t *summary);

/* Returns an array of all the other tables that are not empty. */
json_t *tables_details(const json_t *summary);

json_t *tables_changes(const json_t *changes);

/* Returns text such as "20x more", "1.5x less", "new" or "gone". */
struct short_text tables_format_change(const json_t *change);

#endif
