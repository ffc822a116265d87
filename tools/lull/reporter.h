/* The process that prints the summary of `lull exec --stats`, however the program ends. */
#ifndef LULL_CLI_REPORTER_H
#define LULL_CLI_REPORTER_H

/* Starts it for the calling process, which is to become the program. Returns 0 or a status. */
int reporter_start(void);

#endif
