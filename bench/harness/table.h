/* The results as text, on standard output. */
#ifndef LULL_BENCH_TABLE_H
#define LULL_BENCH_TABLE_H

#include "suites/suites.h"

void table_print_machine(const json_t *machine);

/* A row a subject and a column a metric, and then the case's figures. */
void table_print_case(const json_t *result);

/* A row for each case from the `first` on and a column a subject, and then all their figures. */
void table_print_grid(const struct suite *suite, const json_t *cases, size_t first);

/* How many targets were met, and the figures that missed theirs. */
void table_print_summary(const json_t *cases);

#endif
