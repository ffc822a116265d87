/* Finds the program that `lull run` or `lull exec` is to start, and explains why it cannot run. */
#ifndef LULL_CLI_PROGRAM_H
#define LULL_CLI_PROGRAM_H

#include <limits.h>

/*
 * Searches for `name` as a shell does. Returns 0, or prints a message and returns the exit status.
 */
int program_find(const char *name, char path[PATH_MAX]);

/* Prints why executing `path` failed with the errno `error`, and returns the exit status. */
int program_print_error(const char *path, int error);

#endif
