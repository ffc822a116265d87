/* The files that the user has named, and the progress through them. */
#ifndef LULL_REPORT_INPUTS_H
#define LULL_REPORT_INPUTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The path of standard input. */
#define INPUTS_STANDARD "-"

struct inputs {
    char **paths;
    size_t count;
    void *seen; /* a tree of the files' identities */
    uint64_t bytes;
    bool has_stream; /* whose size is unknown */
    uint64_t shown_step;
};

/* Adds a file, or a folder's .json files, unless it has them. Returns false after a message. */
bool inputs_add(struct inputs *inputs, const char *path);

void inputs_free(struct inputs *inputs);

/* Shows on standard error how much has been read, if there is much to read. */
void inputs_show_progress(struct inputs *inputs, uint64_t bytes_read);

/* Makes room for other output. */
void inputs_hide_progress(struct inputs *inputs);

#endif
