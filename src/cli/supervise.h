/* `lull exec --stats` stays beside its program, to print the summary however that ends. */
#ifndef LULL_CLI_SUPERVISE_H
#define LULL_CLI_SUPERVISE_H

/*
 * Forks. Returns 0 in the child, which is to become the program, or a status if it cannot start.
 * The parent passes signals on, and ends as the child does.
 */
int supervise_for_stats(void);

#endif
