/*
 * What the hooks of OpenMP and of BLAS have in common. Both kinds of runtime keep a team of threads
 * that wait for each other inside a parallel region, and wait for work between regions.
 */
#ifndef LULL_PRELOAD_TEAM_H
#define LULL_PRELOAD_TEAM_H

#include "preload/common/activation.h"
#include "preload/common/object.h"
#include "wait/wait.h"

#define LULL_TEAM_UNKNOWN_BUILD "lull does not know this build"
/* Hooks apply to a whole object, whose other code may yield while it works. */
#define LULL_TEAM_STATIC_COPY "it is linked statically into other code"
#define LULL_TEAM_READ_ONLY_GOT "its global offset table cannot be written"

/* A library that lull can take over. */
struct lull_team_library {
    enum lull_runtime runtime;
    const char *name;
    const char *const *policy_variables; /* with which a user chooses its waiting; ends in NULL */
    /* Installs the hooks. Returns NULL, or why it cannot, in which case it has changed nothing. */
    const char *(*take_over)(const struct lull_object *object);
};

/*
 * Takes over one loaded copy of the library, unless the user has chosen otherwise, and reports the
 * outcome. Returns whether it did. No thread may have entered that copy yet.
 */
bool lull_team_take_over(const struct lull_team_library *library, const struct lull_object *object);

/* Returns whether the user has set one of the library's policy variables, and reports it if so. */
bool lull_team_has_policy(const struct lull_team_library *library,
                          const struct lull_object *object);

/*
 * A hook of getenv() for a library that reads its spin limit from `variable` in its constructor.
 * When the library at `caller` asks for that variable, no thread can have entered it yet, so this
 * takes it over and returns `value`. If it cannot, the library keeps its own limit. The environment
 * does not change, so other copies and child processes decide for themselves.
 */
char *lull_team_getenv(const struct lull_team_library *library, const void *caller,
                       const char *name, const char *variable, char *value);

/* The options for one wait by a thread of a team. `site` is the place in the library that waits. */
struct lull_wait_options lull_team_wait_options(enum lull_runtime runtime, uintptr_t site);

#endif
