/* Holding each rank to a core or a CPU. */
#ifndef LULL_CLI_RUN_BINDING_H
#define LULL_CLI_RUN_BINDING_H

#include <sys/types.h>

enum binding {
    BINDING_NONE,
    BINDING_CORE, /* with all of its hardware threads */
    BINDING_CPU   /* one hardware thread */
};

/* Both return 0, or print a message and return the exit status. */
int binding_parse(const char *text, enum binding *binding);

/* Deals out the cores or CPUs of the caller's affinity mask in turn. */
int binding_apply(enum binding binding, const pid_t *ranks, int size);

#endif
