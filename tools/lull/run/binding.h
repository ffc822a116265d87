/* Binds each rank to a core or a CPU. */
#ifndef LULL_CLI_RUN_BINDING_H
#define LULL_CLI_RUN_BINDING_H

#include <sys/types.h>

enum binding {
    BINDING_NONE,
    BINDING_CORE, /* with all of its hardware threads */
    BINDING_CPU   /* one hardware thread */
};

/*
 * Assigns the cores or CPUs of the caller's affinity mask to the ranks, round-robin. Returns 0, or
 * prints a message and returns the exit status.
 */
int binding_apply(enum binding binding, const pid_t *ranks, int size);

#endif
