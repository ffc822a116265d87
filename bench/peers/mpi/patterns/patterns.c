/* The table of patterns, and the switch from one to the next. */
#include "common.h"

#include <stdlib.h>
#include <string.h>

static const struct pattern *const PATTERNS[] = {
    &PATTERN_RING,         &PATTERN_HALO,        &PATTERN_ALLREDUCE, &PATTERN_IMBALANCE,
    &PATTERN_PAIR_COMPUTE, &PATTERN_PAIR_BLOCK,  &PATTERN_IPROBE,    &PATTERN_TEST,
    &PATTERN_TEST_LOOP,    &PATTERN_STEALING,    &PATTERN_MASTER,    &PATTERN_PASSIVE_TARGET,
    &PATTERN_WINDOW_FETCH, &PATTERN_WINDOW_SYNC, &PATTERN_THREADS,   &PATTERN_LISTENER,
    &PATTERN_SPAWN,        &PATTERN_FILE};

static const struct pattern *current;

int patterns_init(bool has_threads)
{
    if (has_threads) {
        int level = MPI_THREAD_SINGLE;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
        check(level == MPI_THREAD_MULTIPLE, "the library lacks MPI_THREAD_MULTIPLE");
    } else {
        MPI_Init(NULL, NULL);
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        spawn_serve(parent);
        MPI_Finalize();
        exit(EXIT_SUCCESS);
    }
    return world_rank;
}

static void switch_to(const struct pattern *pattern)
{
    if (pattern == current)
        return;
    if (current != NULL && current->close != NULL)
        current->close();
    current = pattern;
    if (current != NULL && current->open != NULL)
        current->open();
}

const struct pattern *patterns_select(const char *name)
{
    size_t length = strcspn(name, " ");
    const struct pattern *found = NULL;
    for (size_t i = 0; i < sizeof PATTERNS / sizeof PATTERNS[0]; i++) {
        if (strlen(PATTERNS[i]->name) == length && strncmp(PATTERNS[i]->name, name, length) == 0)
            found = PATTERNS[i];
    }
    check(found != NULL, "no pattern has that name");
    switch_to(found);
    return found;
}

void patterns_finalize(void)
{
    switch_to(NULL);
    MPI_Finalize();
}
