/* The children of a subreaper, among them those that it has adopted and knows nothing of. */
#ifndef LULL_CLI_RUN_CHILDREN_H
#define LULL_CLI_RUN_CHILDREN_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct children {
    pid_t *pids; /* the caller frees it */
    size_t count;
};

/* Whether there is a child that has not been waited for. */
bool children_exist(void);

struct children children_list(void);

/*
 * Signals each child that is not in `spared`, which may be NULL. Returns one that it reached, or 0.
 */
pid_t children_signal(int signal, const struct children *spared);

/* Kills and reaps every descendant that the caller may signal, but for `spared` and theirs. */
void children_end(const struct children *spared);

#endif
