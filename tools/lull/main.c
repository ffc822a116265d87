/* The `lull` tool: finds the subcommand and runs it. */
#include "cli.h"
#include "commands.h"

#include <lull/base.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", run_main, "start a job's ranks on this host"},
    {"exec", exec_main, "run an MPI, OpenMP or BLAS program with lull's waiting"},
    {"info", info_main, "show the clock, the usable CPUs and the settings"},
    {"bench", bench_main, "measure lull on this machine, beside other ways to wait"},
    {"report", report_main, "show where the time went, from the traces of LULL_TRACE"},
};

enum {
    COMMAND_COUNT = sizeof commands / sizeof *commands
};

static int print_help(void)
{
    puts("Usage: lull COMMAND [OPTION...]\n"
         "       lull --help | --version\n"
         "\n"
         "Commands:");
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        printf("  %-7s%s\n", commands[i].name, commands[i].summary);
    puts("\n"
         "Examples:\n"
         "  lull run -n 4 ./app input.txt   run ./app as four ranks\n"
         "  LULL_WAIT=sleep lull info       check a setting\n"
         "  lull run --help                 list a command's options");
    return EXIT_SUCCESS;
}

static int run_command(int argc, char **argv)
{
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(argv[0], commands[i].name) == 0) {
            cli_set_command(commands[i].name);
            optind = 0; /* makes getopt_long() start afresh */
            return commands[i].main(argc, argv);
        }
    }
    return cli_usage_error("unknown command '%s'", argv[0]);
}

static int dispatch(int argc, char **argv)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {0}};

    switch (cli_next_option(argc, argv, "+h", options)) {
    case 'h':
        return print_help();
    case 'V':
        printf("lull %s\n", lull_version());
        return EXIT_SUCCESS;
    case '?':
        return CLI_STATUS_USAGE;
    default:
        break;
    }
    if (optind >= argc)
        return cli_usage_error("name a command");
    if (strcmp(argv[optind], "help") != 0)
        return run_command(argc - optind, argv + optind);
    if (optind + 1 == argc)
        return print_help();
    return run_command(2, (char *[]){argv[optind + 1], (char[]){"--help"}, NULL});
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_error(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
