#include "preload/common/team.h"

#include "preload/common/stats.h"
#include "preload/common/team_size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TITLE_BYTES = LULL_STATS_TEXT_BYTES / 2
};

/* A blank value, as `export NAME=` leaves, chooses nothing in any of the libraries. */
static const char *find_policy_variable(const char *const *names)
{
    for (; *names != NULL; names++) {
        const char *value = getenv(*names);
        if (value != NULL && value[strspn(value, " \t")] != '\0') {
            break;
        }
    }
    return *names;
}

static void format_title(char title[TITLE_BYTES], const struct lull_team_library *library,
                         const struct lull_object *object)
{
    const char *slash = strrchr(object->path, '/');
    (void)snprintf(title, TITLE_BYTES, "%s (%s)", library->name,
                   slash != NULL ? slash + 1 : object->path);
}

bool lull_team_has_policy(const struct lull_team_library *library, const struct lull_object *object)
{
    const char *variable = find_policy_variable(library->policy_variables);
    if (variable != NULL) {
        char title[TITLE_BYTES];
        format_title(title, library, object);
        lull_preload_leave_alone(title, variable);
    }
    return variable != NULL;
}

bool lull_team_take_over(const struct lull_team_library *library, const struct lull_object *object)
{
    char title[TITLE_BYTES];
    format_title(title, library, object);
    if (!lull_preload_may_activate(library->runtime, title) ||
        lull_team_has_policy(library, object)) {
        return false;
    }
    const char *obstacle = library->take_over(object);
    if (obstacle != NULL) {
        lull_preload_fall_back_quietly(title, obstacle);
        return false;
    }
    lull_preload_activate(title);
    if (lull_preload_measures) {
        lull_team_size_watch(library->runtime, object);
    }
    return true;
}

char *lull_team_getenv(const struct lull_team_library *library, const void *caller,
                       const char *name, const char *variable, char *value)
{
    struct lull_object object;
    int saved_errno = errno;
    bool is_taken_over = strcmp(name, variable) == 0 && lull_objects_find_at(caller, &object) &&
                         lull_team_take_over(library, &object);
    errno = saved_errno;
    return is_taken_over ? value : getenv(name);
}

struct lull_wait_options lull_team_wait_options(enum lull_runtime runtime, uintptr_t site)
{
    if (LULL_UNLIKELY(lull_preload_measures)) {
        lull_team_size_count(site);
    }
    return (struct lull_wait_options){.deadline = LULL_FOREVER,
                                      .site = site,
                                      .name = lull_team_name(runtime),
                                      .baseline = LULL_BASELINE_TEAM,
                                      .is_measured = lull_preload_measures};
}
