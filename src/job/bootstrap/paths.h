/* Which of a rank's rails send to which rails of another rank. */
#ifndef LULL_JOB_BOOTSTRAP_PATHS_H
#define LULL_JOB_BOOTSTRAP_PATHS_H

#include "job/bootstrap/directory.h"

#define LULL_MAX_PATHS LULL_MAX_RAILS

/* The index of one of this rank's rails, and that of the other rank's rail that it sends to. */
struct lull_path {
    int own;
    int other;
};

/* Pairs the rails of the ranks `own` and `other`, and returns the number of paths. */
int lull_directory_paths(const struct lull_directory *directory, int own, int other,
                         struct lull_path paths[LULL_MAX_PATHS]);

/* Returns whether the ranks of some node differ in their first device or their number of rails. */
bool lull_directory_has_uneven_node(const struct lull_directory *directory);

#endif
