/*
 * The tables that the text and the page share. Each is {title, sides, rows}: `sides` has an 'l' or
 * an 'r' for each column, and `rows` are arrays of strings, the first of them the headings.
 *
 * A summary's tables have no row whose numbers are all zero, and no column that is all blank or
 * zero.
 */
#ifndef LULL_REPORT_TABLES_H
#define LULL_REPORT_TABLES_H

#include "report/values.h"

enum {
    TABLES_MOST_COLUMNS = 8
};

/* The parts of the CPU time, in the order in which they are shown. */
enum {
    TABLES_CPU_PARTS = 4
};

extern const struct cpu_part {
    const char *name;
    const char *key;
} tables_cpu_parts[TABLES_CPU_PARTS];

/* Such as "5 processes on 1 host, 2.01 s each". */
struct shown tables_overview(const json_t *summary);

/* NULL if it has nothing to show. */
json_t *tables_cpu(const json_t *summary);

/* An array of all the others that have something to show. */
json_t *tables_details(const json_t *summary);

json_t *tables_changes(const json_t *changes);

/* Such as "20x more", "1.5x less", "new" or "gone". */
struct phrase tables_say_change(const json_t *change);

#endif
