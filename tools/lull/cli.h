/* What the subcommands of `lull` share. */
#ifndef LULL_CLI_CLI_H
#define LULL_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>

enum {
    CLI_STATUS_USAGE = 2
};

/* The subcommands. argv[0] is the subcommand's name, and the result is the exit status. */
int bench_main(int argc, char **argv);
int exec_main(int argc, char **argv);
int info_main(int argc, char **argv);
int report_main(int argc, char **argv);
int run_main(int argc, char **argv);

/* Names the subcommand in the messages that follow. */
void cli_set_command(const char *name);

/* Prints "lull COMMAND: MESSAGE" in one write, so that ranks cannot split it. Returns `status`. */
int cli_error(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* As cli_error(), with a pointer to --help. Returns CLI_STATUS_USAGE. */
int cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Calls getopt_long(). If that returns '?', the fault has been reported. */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options);

/*
 * Finds another of lull's files, relative to the folder of the running program, so that a tree
 * still works after it has been moved. `installed` is the file's folder in an installed tree, and
 * `built` is its folder in a build tree. Writes the absolute path to `found`, which has room for
 * PATH_MAX bytes. Returns false, after printing an error message, if the file is in neither.
 */
bool cli_find_file(const char *name, const char *installed, const char *built, char *found);

#endif
