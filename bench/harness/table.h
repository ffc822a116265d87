/* Prints the results as text, on standard output. */
#ifndef LULL_BENCH_HARNESS_TABLE_H
#define LULL_BENCH_HARNESS_TABLE_H

#include "harness/suite.h"

#include <jansson.h>

/* Prints the heading of a run: the machine, and the quota and settings that apply. */
void table_print_machine(const json_t *machine);

/*
 * Prints one case, with a row for each subject and a column for each metric, and then its figures.
 */
void table_print_case(const json_t *result);

/*
 * Prints the cases from index `first` on, with a row for each case and a column for each subject,
 * and then the figures that have targets.
 */
void table_print_grid(const struct suite *suite, const json_t *cases, size_t first);

/*
 * Prints the cases from index `first` on, which must all have the same subjects, with a row for
 * each subject and a column for each case's regime, and then the figures that are ratios.
 */
void table_print_overview(const struct suite *suite, const json_t *cases, size_t first);

/*
 * Prints the figures that missed their targets and how many met them, or nothing if none has one.
 */
void table_print_summary(const json_t *cases);

#endif
