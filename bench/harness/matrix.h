/* Prints a suite's figures as a matrix, for a suite with hundreds of cases of one figure each. */
#ifndef LULL_BENCH_HARNESS_MATRIX_H
#define LULL_BENCH_HARNESS_MATRIX_H

#include "harness/suite.h"

#include <jansson.h>

/*
 * Prints the cases from index `first` on, whose names have the form PREFIX/REGIME/PROGRAM. Each
 * prefix gets a block, with a column for each regime and a row for each program.
 */
void matrix_print(const struct suite *suite, const json_t *cases, size_t first);

#endif
