/* A twin is the real source with one ordering weakened, or one fence dropped, from outside. */
#ifndef LULL_TESTS_TWIN_H
#define LULL_TESTS_TWIN_H

#include <stdbool.h>
#include <stddef.h>

/* NULL while the source runs as it is written. */
extern const char *twin_function;

bool twin_matches(const char *function, const char *text);

/* Whether the operation in `function` whose object or name is `text` is the one to break. */
#define twin_breaks(function, text) (twin_function != NULL && twin_matches(function, text))

#endif
