/* The list of trace files that the user has named, and the display of progress in reading them. */
#ifndef LULL_CLI_REPORT_INPUTS_H
#define LULL_CLI_REPORT_INPUTS_H

#include "values.h"

#include <stdint.h>

/* The path that stands for standard input. */
#define INPUTS_STANDARD "-"

struct inputs {
    json_t *paths; /* an object, keyed by device and inode so that no file is listed twice */
    uint64_t bytes;
    bool has_stream;     /* some input has an unknown size, such as a pipe */
    uint64_t shown_step; /* the progress that was last shown */
};

/* Adds a file, or a folder's .json files. Prints a message and returns false on an error. */
bool inputs_add(struct inputs *inputs, const char *path);

/* Shows on standard error how much has been read, if there is much to read. */
void inputs_show_progress(struct inputs *inputs, uint64_t bytes_read);

/* Erases the progress line from a terminal, so that other output can follow. */
void inputs_hide_progress(struct inputs *inputs);

#endif
