/* Lists, signals and kills the children of a subreaper, including orphans that it has adopted. */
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
 * Signals each child that is not in `spared`, which may be NULL. Returns the pid of one child that
 * it signalled, or 0 if there was none.
 */
pid_t children_signal(int signal, const struct children *spared);

/*
 * Kills and reaps every descendant that the caller may signal, except `spared` and their
 * descendants.
 */
void children_kill_all(const struct children *spared);

#endif
