/*
 * Reads files in /proc and /sys, relative to LULL_SYSROOT if that is set. The calls are
 * async-signal-safe, and are not cancellation points.
 */
#ifndef LULL_SYS_FILE_H
#define LULL_SYS_FILE_H

#include <stdbool.h>
#include <stddef.h>

/* Reads as much of the file as fits in `text`, and ends it with a NUL. Returns 0 or -errno. */
int lull_file_read(const char *path, char *text, size_t size);

/*
 * Calls visit() for each line, without its newline, until a call returns true. Returns whether one
 * did. Lines that do not fit in `buffer` are skipped.
 */
bool lull_file_find_line(const char *path, char *buffer, size_t size,
                         bool (*visit)(char *line, void *arg), void *arg);

#endif
