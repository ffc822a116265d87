/*
 * A mutant is the real source with one memory ordering weakened or one fence dropped. The change is
 * made at run time, and the check must then fail.
 */
#ifndef LULL_TESTS_MUTANT_H
#define LULL_TESTS_MUTANT_H

#include <stdbool.h>
#include <stddef.h>

/* The function to mutate, or NULL to run the source unchanged. */
extern const char *mutant_function;

bool mutant_matches(const char *function, const char *text);

/* Whether the operation in `function` whose object or name is `text` is the one to break. */
#define mutant_breaks(function, text) (mutant_function != NULL && mutant_matches(function, text))

#endif
