/* The entry points of the subcommands, which main.c calls. */
#ifndef LULL_CLI_COMMANDS_H
#define LULL_CLI_COMMANDS_H

/* argv[0] is the name of the subcommand, and the result is the exit status. */
int bench_main(int argc, char **argv);
int exec_main(int argc, char **argv);
int info_main(int argc, char **argv);
int report_main(int argc, char **argv);
int run_main(int argc, char **argv);

#endif
