/* A mutant is the real source with one ordering weakened, or one fence dropped, from outside. */
#ifndef LULL_TESTS_MUTANT_H
#define LULL_TESTS_MUTANT_H

#include <stdbool.h>
#include <stddef.h>

/* NULL while the source runs as it is written. */
extern const char *mutant_function;

bool mutant_matches(const char *function, const char *text);

/* Whether the operation in `function` whose object or name is `text` is the one to break. */
#define mutant_breaks(function, text) (mutant_function != NULL && mutant_matches(function, text))

#endif
