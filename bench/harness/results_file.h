/* Reading results back from a file. */
#ifndef LULL_BENCH_LOAD_H
#define LULL_BENCH_LOAD_H

#include <jansson.h>

/*
 * The results, with every case and figure in the right shape. NULL, after a message that names the
 * cause, for anything else.
 */
json_t *load_results(const char *path);

#endif
