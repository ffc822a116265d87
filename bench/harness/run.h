/* Runs suites and their cases, prints the results, and collects them for --json. */
#ifndef LULL_BENCH_HARNESS_RUN_H
#define LULL_BENCH_HARNESS_RUN_H

#include "harness/case.h"
#include "harness/suite.h"

struct run_options {
    const char *only; /* run only the cases whose names contain this, or all if it is NULL */
    unsigned trials;
    bool is_quick;
    bool lists; /* print the cases' names and run nothing */
};

struct run_outcome {
    json_t *cases;     /* a JSON array of the cases that ran or were skipped */
    unsigned matched;  /* the number of cases that matched `only` */
    unsigned failures; /* the number of subjects that failed */
};

/* Calls the suite's function, which calls run_case() for each of its cases. */
void run_suite(const struct suite *suite, const struct run_options *options,
               struct run_outcome *outcome);

/* Runs the case now, unless the options filter it out. Only a running suite may call this. */
void run_case(const struct bench_case *spec);

/* Whether this is a quick run, in which a suite should leave out most of its sizes. */
bool run_is_quick(void);

#endif
