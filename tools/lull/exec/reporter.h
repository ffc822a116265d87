/*
 * The reporter is a process that prints the summary of `lull exec --stats`, even if the program is
 * killed.
 */
#ifndef LULL_CLI_EXEC_REPORTER_H
#define LULL_CLI_EXEC_REPORTER_H

/*
 * Starts the reporter as a child of the calling process, which is about to exec the program.
 * Returns 0, or prints a message and returns the exit status.
 */
int reporter_start(void);

#endif
