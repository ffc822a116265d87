/* A suite's figures as one matrix, for a suite with hundreds of cases of one figure each. */
#ifndef LULL_BENCH_MATRIX_H
#define LULL_BENCH_MATRIX_H

#include "suites/suites.h"

/*
 * Prints the cases from the `first` on, whose names end in /REGIME/PROGRAM: a block for each start
 * of a name, a column a regime and a row a program.
 */
void matrix_print(const struct suite *suite, const json_t *cases, size_t first);

#endif
