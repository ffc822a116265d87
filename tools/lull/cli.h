/* What the subcommands of `lull` share: exit statuses, error messages and option parsing. */
#ifndef LULL_CLI_CLI_H
#define LULL_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>

/* These follow the conventions of env(1) and the shells. */
enum {
    CLI_STATUS_USAGE = 2,
    CLI_STATUS_FAILED = 125, /* lull itself failed */
    CLI_STATUS_CANNOT_RUN = 126,
    CLI_STATUS_NOT_FOUND = 127,
    CLI_STATUS_SIGNAL = 128 /* plus the signal's number */
};

/* Names the subcommand in the messages that follow. */
void cli_set_command(const char *name);

/*
 * Prints "lull COMMAND: MESSAGE" to standard error, and returns `status`. It uses a single write,
 * so that output from the ranks cannot split the line.
 */
int cli_error(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints a line that suggests --help, and returns CLI_STATUS_USAGE. */
int cli_suggest_help(void);

/* Prints a message as cli_error() does, and then suggests --help. Returns CLI_STATUS_USAGE. */
#define cli_usage_error(...) (cli_error(0, __VA_ARGS__), cli_suggest_help())

/* Calls getopt_long(). If the result is '?', the error has already been printed. */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

/*
 * Finds another of lull's files, relative to the folder of the running program, so that a tree
 * still works after it has been moved. `installed` is the file's folder in an installed tree, and
 * `built` is its folder in a build tree. Writes the absolute path to `found`, which has room for
 * PATH_MAX bytes. Returns false, after printing an error message, if the file is in neither.
 */
bool cli_find_file(const char *name, const char *installed, const char *built, char *found);

#endif
