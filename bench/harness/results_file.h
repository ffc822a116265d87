/* Reads the results that `lull bench --json` saved. */
#ifndef LULL_BENCH_HARNESS_RESULTS_FILE_H
#define LULL_BENCH_HARNESS_RESULTS_FILE_H

#include <jansson.h>

/*
 * Returns the results in the file, after checking the structure of every case and figure. If the
 * file is unreadable or invalid, it prints an error message and returns NULL.
 */
json_t *results_file_load(const char *path);

#endif
