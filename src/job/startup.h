/* Start-up: how a process learns its place in the job from whatever launched it. */
#ifndef LULL_JOB_STARTUP_H
#define LULL_JOB_STARTUP_H

enum {
    LULL_JOB_NAME_BYTES = 80
};

struct lull_placement {
    int rank;
    int size;
    /* The ranks on this host are consecutive, and meet by this name. */
    int first_host_rank;
    int host_ranks;
    char name[LULL_JOB_NAME_BYTES];
};

/* `joins` is how many jobs the process has joined before. Returns -EINVAL with a sentence. */
int lull_startup_place(unsigned joins, struct lull_placement *placement);

#endif
