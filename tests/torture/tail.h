/* Reads rank 0's trace as it grows, and gives back the disk space of what it has read. */
#ifndef LULL_TESTS_TORTURE_TAIL_H
#define LULL_TESTS_TORTURE_TAIL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tail {
    char folder[32]; /* "" if the run is not traced */
    off_t offset;    /* of the first line that has not been counted */
    uint64_t tasks;
    uint64_t stops;
};

/* Makes the folder. */
void tail_open(struct tail *tail);

void tail_follow(struct tail *tail);

/* Whether the ended trace has each task and stop once, or has dropped it. If so, it is removed. */
bool tail_close(struct tail *tail, uint64_t tasks, uint64_t stops);

#endif
