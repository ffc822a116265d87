/* Compressing one file, as a task. */
#ifndef SERVICE_COMPRESS_H
#define SERVICE_COMPRESS_H

#include <lull/pool.h>

struct compression {
    lull_pool *pool;
    char *path;
    /* Read these once the task has ended. */
    int error;          /* 0 or an errno */
    const char *action; /* the step that failed */
    int level;
    uint64_t bytes_in;
    uint64_t bytes_out;
};

/* Writes PATH.gz, whole or not at all. It keeps PATH, and never replaces a file. */
void compress_file(lull_task *task, void *compression);

#endif
