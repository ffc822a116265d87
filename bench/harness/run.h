/* Running suites: each case's subjects take turns, and the results are printed and kept. */
#ifndef LULL_BENCH_RUN_H
#define LULL_BENCH_RUN_H

#include "suites/suites.h"

struct run_options {
    const char *only; /* a part of the names of the cases to run, or NULL */
    unsigned turns;
    bool is_quick;
    bool lists; /* print the cases' names and run nothing */
};

struct run_outcome {
    json_t *cases;     /* an array, which each case that ran or was skipped is appended to */
    unsigned matched;  /* cases that `only` let through */
    unsigned failures; /* subjects that failed */
};

void run_suite(const struct suite *suite, const struct run_options *options,
               struct run_outcome *outcome);

#endif
