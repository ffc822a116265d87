#include "preload/common/team.h"

#include "preload/common/stats.h"
#include "sys/cgroup.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TITLE_BYTES = LULL_STATS_TEXT_BYTES / 2
};

/* Under --stats, the threads in each runtime are counted, to report a team that exceeds the quota.
 */
static struct team_size {
    atomic_uint threads;
    atomic_bool is_reported;
    pthread_key_t
        key; /* a thread that has been counted has a value, whose destructor uncounts it */
    unsigned quota_cpus; /* rounded up; 0 if there is no quota, or nothing is counted */
} team_sizes[LULL_RUNTIME_COUNT];

static void uncount_thread(void *size)
{
    atomic_fetch_sub(&((struct team_size *)size)->threads, 1);
}

static void start_counting(struct team_size *size)
{
    static struct lull_cgroup_scratch scratch;
    uint64_t millicpus = lull_cgroup_quota(&scratch).millicpus;
    if (millicpus != 0 && pthread_key_create(&size->key, uncount_thread) == 0) {
        size->quota_cpus = (unsigned)((millicpus + 999) / 1000);
    }
}

static void count_thread(enum lull_runtime runtime)
{
    struct team_size *size = &team_sizes[runtime];
    if (LULL_LIKELY(size->quota_cpus == 0) || pthread_getspecific(size->key) != NULL ||
        gettid() == getpid() || pthread_setspecific(size->key, size) != 0) {
        return;
    }
    /* The main thread is part of the team even if it never has to wait, so it is added here. */
    if (1 + atomic_fetch_add(&size->threads, 1) >= size->quota_cpus &&
        !atomic_exchange(&size->is_reported, true)) {
        bool is_blas = runtime == LULL_RUNTIME_BLAS;
        char text[LULL_STATS_TEXT_BYTES];
        (void)snprintf(text, sizeof text, "more %s threads than the CPU quota allows; set %s=%u",
                       lull_team_name(runtime),
                       is_blas ? "OPENBLAS_NUM_THREADS" : "OMP_NUM_THREADS", size->quota_cpus);
        lull_preload_advise(text);
    }
}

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
    if (lull_preload_measures && team_sizes[library->runtime].quota_cpus == 0) {
        start_counting(&team_sizes[library->runtime]);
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
    count_thread(runtime);
    return (struct lull_wait_options){.deadline = LULL_FOREVER,
                                      .site = site,
                                      .name = lull_team_name(runtime),
                                      .baseline = LULL_BASELINE_TEAM,
                                      .is_measured = lull_preload_measures};
}
