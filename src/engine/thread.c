/* The progress thread: one long wait, which stands aside for other threads as any does. */
#include "engine/watch.h"
#include "sys/spawn.h"
#include "wait/poll.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREAD_NAME_BYTES = 16,
    STARTING = 1
};

struct lull_progress_thread {
    lull_engine *engine;
    pthread_t id;
    char name[THREAD_NAME_BYTES];
    atomic_bool stopping;
    atomic_int start_result; /* STARTING, 0 or a negative errno */
    struct lull_eventcount starter;
    bool joinable; /* under the mutex: it has started, and nobody is stopping it */
};

static bool must_stop(void *arg)
{
    struct lull_progress_thread *thread = arg;
    return atomic_load(&thread->stopping);
}

static void hand_over_fault(lull_engine *engine, int error)
{
    pthread_mutex_lock(&engine->mutex);
    if (engine->fault.error == 0) {
        engine->fault.error = error;
        (void)snprintf(engine->fault.sentence, sizeof engine->fault.sentence, "%s",
                       lull_last_error());
        atomic_fetch_or(&engine->stamp, LULL_STAMP_FAULT);
    }
    pthread_mutex_unlock(&engine->mutex);
    lull_engine_notify(engine);
}

bool lull_engine_collect_fault(lull_engine *engine, struct lull_failure *failure)
{
    pthread_mutex_lock(&engine->mutex);
    bool any = engine->fault.error != 0;
    if (any) {
        *failure = engine->fault;
        engine->fault.error = 0;
        atomic_fetch_and(&engine->stamp, ~(uint64_t)LULL_STAMP_FAULT);
    }
    pthread_mutex_unlock(&engine->mutex);
    return any;
}

static void serve(struct lull_progress_thread *thread)
{
    uint64_t failing_since = 0;
    uint64_t calm_at = 0;
    int result = 0;
    while ((result = lull_progress_until(thread->engine, must_stop, thread, LULL_FOREVER)) < 0) {
        hand_over_fault(thread->engine, result);
        /* A source that fails on every poll must not keep the thread spinning. */
        uint64_t now = lull_now();
        failing_since = now < calm_at ? failing_since : now;
        uint64_t nap_end = now + lull_policy_timed_sleep(now - failing_since);
        lull_sleep_until(nap_end);
        calm_at = lull_now() + LULL_MS;
    }
}

static void *run(void *arg)
{
    struct lull_progress_thread *thread = arg;
    pthread_setname_np(pthread_self(), thread->name);
    struct lull_seat *seat = NULL;
    int result = lull_seat_take(thread->engine, &seat);
    atomic_store(&thread->start_result, result);
    lull_eventcount_wake_all(&thread->starter);
    if (result == 0) {
        seat->bars &= ~LULL_BAR_EXCLUSIVE;
        serve(thread);
        seat->bars |= LULL_BAR_EXCLUSIVE;
    }
    return NULL;
}

static bool has_started(void *arg)
{
    struct lull_progress_thread *thread = arg;
    return atomic_load(&thread->start_result) != STARTING;
}

static int create(struct lull_progress_thread *thread, const struct lull_cpu_mask *mask)
{
    sigset_t blocked;
    sigset_t own;
    lull_spawn_signal_mask(&blocked);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = pthread_attr_setaffinity_np(&attributes, sizeof *mask, mask->sets);
    if (error == 0) {
        pthread_sigmask(SIG_SETMASK, &blocked, &own);
        error = pthread_create(&thread->id, &attributes, run, thread);
        pthread_sigmask(SIG_SETMASK, &own, NULL);
    }
    pthread_attr_destroy(&attributes);
    if (error != 0) {
        return lull_set_error(-error, "cannot start the progress thread: %s",
                              error == EINVAL ? "the process may use none of its CPUs"
                                              : strerror(error));
    }
    lull_wait_on(&thread->starter, has_started, thread, LULL_FOREVER);
    errno = -atomic_load(&thread->start_result);
    if (errno != 0) {
        int result = lull_fail_errno("give the progress thread a seat in the engine");
        pthread_join(thread->id, NULL);
        return result;
    }
    return 0;
}

/* Makes `thread`, or NULL, the engine's if `expected` is, and returns whether it was. */
static bool replace(lull_engine *engine, const struct lull_progress_thread *expected,
                    struct lull_progress_thread *thread)
{
    pthread_mutex_lock(&engine->mutex);
    bool same = engine->thread == expected;
    if (same) {
        engine->thread = thread;
        atomic_store(&engine->has_thread, thread != NULL);
        lull_sources_apply_modes(engine);
    }
    pthread_mutex_unlock(&engine->mutex);
    /* The duty to arm the exclusive sources changes hands. */
    lull_engine_notify(engine);
    return same;
}

int lull_progress_thread_start(lull_engine *engine, const lull_progress_thread_options *options)
{
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    lull_progress_thread_options chosen;
    struct lull_cpu_mask mask;
    int result = lull_options_copy(&chosen, sizeof chosen, options, "lull_progress_thread_options");
    if (result == 0) {
        result =
            lull_spawn_choose_cpus("the progress thread", chosen.cpus, chosen.cpu_count, &mask);
    }
    if (result < 0) {
        return result;
    }
    struct lull_progress_thread *thread = malloc(sizeof *thread);
    if (thread == NULL) {
        return lull_fail_memory();
    }
    *thread = (struct lull_progress_thread){.engine = engine, .start_result = STARTING};
    (void)snprintf(thread->name, sizeof thread->name, "%s",
                   chosen.name != NULL ? chosen.name : "lull-progress");
    if (!replace(engine, NULL, thread)) {
        free(thread);
        return lull_fail(-EALREADY, "the engine already has a progress thread");
    }
    lull_sources_await_exclusion(engine);
    result = create(thread, &mask);
    if (result < 0) {
        replace(engine, thread, NULL);
        free(thread);
        return result;
    }
    pthread_mutex_lock(&engine->mutex);
    thread->joinable = true;
    pthread_mutex_unlock(&engine->mutex);
    return 0;
}

struct claim {
    lull_engine *engine;
    struct lull_progress_thread *thread;
};

/* Waits out another caller's start or stop. */
static bool claim_thread(void *arg)
{
    struct claim *claim = arg;
    pthread_mutex_lock(&claim->engine->mutex);
    claim->thread = claim->engine->thread;
    bool settled = claim->thread == NULL || claim->thread->joinable;
    if (claim->thread != NULL) {
        claim->thread->joinable = false;
    }
    pthread_mutex_unlock(&claim->engine->mutex);
    return settled;
}

int lull_progress_thread_end(lull_engine *engine)
{
    struct claim claim = {.engine = engine};
    lull_poll_forever(claim_thread, &claim);
    if (claim.thread == NULL) {
        return 0;
    }
    atomic_store(&claim.thread->stopping, true);
    lull_engine_notify(engine);
    pthread_join(claim.thread->id, NULL);
    replace(engine, claim.thread, NULL);
    free(claim.thread);
    struct lull_failure fault;
    return lull_engine_collect_fault(engine, &fault)
               ? lull_set_error(fault.error, "%s", fault.sentence)
               : 0;
}

int lull_progress_thread_stop(lull_engine *engine)
{
    return lull_in_callback() ? lull_fail_in_callback() : lull_progress_thread_end(engine);
}
