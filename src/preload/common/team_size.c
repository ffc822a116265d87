#include "preload/common/team_size.h"

#include "preload/common/stats.h"
#include "sys/cgroup.h"
#include "sys/thread.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct team {
    struct team *next;
    struct lull_extent library;
    enum lull_runtime runtime;
    unsigned quota_cpus; /* rounded up */
    atomic_uint threads;
    atomic_bool is_reported;
};

/* The newest comes first, so it hides an unloaded library that had the same addresses. */
static _Atomic(struct team *) teams;

/* A thread that has been counted has its team as the value, and the destructor uncounts it. */
static pthread_key_t own_team;

/* The value for the main thread, which is part of every team even if it never has to wait. */
static struct team all_teams;

static void uncount_thread(void *team)
{
    atomic_fetch_sub(&((struct team *)team)->threads, 1);
}

/* The thread that forked is the child's main thread, and the others are gone. */
static void reset_in_child(void)
{
    (void)pthread_setspecific(own_team, NULL);
    for (struct team *team = atomic_load(&teams); team != NULL; team = team->next) {
        atomic_store(&team->threads, 0);
    }
}

void lull_team_size_watch(enum lull_runtime runtime, const struct lull_object *object)
{
    static struct lull_cgroup_scratch scratch;
    uint64_t millicpus = lull_cgroup_quota(&scratch).millicpus;
    struct team *older = atomic_load(&teams);
    if (millicpus == 0 || (older == NULL && (pthread_key_create(&own_team, uncount_thread) != 0 ||
                                             pthread_atfork(NULL, NULL, reset_in_child) != 0))) {
        return;
    }
    struct team *team = malloc(sizeof *team);
    if (team != NULL) {
        *team = (struct team){.next = older,
                              .library = lull_object_extent(object),
                              .runtime = runtime,
                              .quota_cpus = (unsigned)((millicpus + 999) / 1000)};
        /* Publishes the team and the key to the load in lull_team_size_count(). */
        atomic_store(&teams, team);
    }
}

static void advise(const struct team *team)
{
    char text[LULL_STATS_TEXT_BYTES];
    (void)snprintf(text, sizeof text, "more %s threads than the CPU quota allows; set %s=%u",
                   lull_team_name(team->runtime),
                   team->runtime == LULL_RUNTIME_BLAS ? "OPENBLAS_NUM_THREADS" : "OMP_NUM_THREADS",
                   team->quota_cpus);
    lull_preload_advise(text);
}

void lull_team_size_count(uintptr_t site)
{
    struct team *team = atomic_load(&teams);
    if (team == NULL || pthread_getspecific(own_team) != NULL) {
        return;
    }
    if (lull_thread_id() == getpid()) {
        (void)pthread_setspecific(own_team, &all_teams);
        return;
    }
    while (team != NULL && !lull_extent_contains(team->library, site)) {
        team = team->next;
    }
    if (team == NULL || pthread_setspecific(own_team, team) != 0) {
        return;
    }
    unsigned others = atomic_fetch_add(&team->threads, 1);
    /* The team consists of those, this thread and the main thread. */
    if (others + 2 > team->quota_cpus && !atomic_exchange(&team->is_reported, true)) {
        advise(team);
    }
}
