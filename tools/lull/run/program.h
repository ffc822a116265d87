/* Finding the ranks' program, and saying why it cannot run. */
#ifndef LULL_CLI_RUN_PROGRAM_H
#define LULL_CLI_RUN_PROGRAM_H

#include <limits.h>

/* Looks `name` up as a shell does. Returns 0, or prints a message and returns the exit status. */
int program_find(const char *name, char path[PATH_MAX]);

/* Prints why executing `path` gives the errno `error`, and returns the exit status. */
int program_report(const char *path, int error);

#endif
