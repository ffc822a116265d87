/*
 * Starting and stopping the progress thread. The thread itself is one long lull_progress_until(),
 * so it leads, follows and goes on standby as any other waiter does.
 */
#include "engine/progress_thread.h"

#include "engine/context.h"
#include "engine/saved_error.h"
#include "engine/source.h"
#include "sys/spawn.h"
#include "wait/idle.h"
#include "wait/poll.h"
#include "wait/sleep_hook.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREAD_NAME_BYTES = 16,
    STARTING = 1
};

struct lull_progress_thread {
    lull_engine *engine;
    pthread_t id;
    char name[THREAD_NAME_BYTES];
    atomic_bool stopping;
    atomic_int start_result;        /* STARTING, 0 or a negative errno */
    struct lull_eventcount started; /* woken when `start_result` is set */
    bool joinable; /* it has started and no caller is stopping it; protected by the mutex */
};

static bool must_stop(void *arg)
{
    struct lull_progress_thread *thread = arg;
    return atomic_load(&thread->stopping);
}

static void serve(struct lull_progress_thread *thread)
{
    uint64_t failing_since = 0;
    uint64_t backoff_expires = 0;
    int result = 0;
    const struct lull_wait_ops ops = {.ready = must_stop, .arg = thread};
    while ((result = lull_progress_until_ops(thread->engine, &ops, LULL_FOREVER)) < 0) {
        lull_saved_error_publish(thread->engine, result);
        /*
         * A source that fails on every poll must not keep the thread spinning, so it backs off. A
         * millisecond without an error resets the backoff.
         */
        uint64_t now = lull_now();
        failing_since = now < backoff_expires ? failing_since : now;
        lull_sleep_until(now + lull_policy_timed_sleep(now - failing_since));
        backoff_expires = lull_now() + LULL_MS;
    }
}

static void *run(void *arg)
{
    struct lull_progress_thread *thread = arg;
    pthread_setname_np(pthread_self(), thread->name);
    struct lull_context *context = NULL;
    int result = lull_context_get(thread->engine, &context);
    atomic_store(&thread->start_result, result);
    lull_eventcount_wake_all(&thread->started);
    if (result == 0) {
        context->disable_mask &= ~LULL_DISABLED_EXCLUSIVE;
        serve(thread);
        /* A later thread may inherit this context. */
        context->disable_mask |= LULL_DISABLED_EXCLUSIVE;
    }
    return NULL;
}

static bool has_started(void *arg)
{
    struct lull_progress_thread *thread = arg;
    return atomic_load(&thread->start_result) != STARTING;
}

/* Creates the thread, and waits until it has its context. */
static int spawn(struct lull_progress_thread *thread, const struct lull_cpu_mask *mask)
{
    int error = lull_spawn(&thread->id, "the progress thread", mask, run, thread);
    if (error < 0) {
        return error;
    }
    lull_wait_on(&thread->started, has_started, thread, LULL_FOREVER);
    errno = -atomic_load(&thread->start_result);
    if (errno != 0) {
        int result = lull_fail_errno("create the progress thread's context");
        lull_sleep_join(thread->id);
        return result;
    }
    return 0;
}

/* Sets the engine's thread to `thread`, or to none, if it is `expected`. Returns whether it was. */
static bool swap_thread(lull_engine *engine, const struct lull_progress_thread *expected,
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
    /* Sleeping threads must find out that a different thread now arms the exclusive sources. */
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
    if (!swap_thread(engine, NULL, thread)) {
        free(thread);
        return lull_fail(-EALREADY, "the engine already has a progress thread");
    }
    lull_sources_await_exclusion(engine);
    result = spawn(thread, &mask);
    if (result < 0) {
        swap_thread(engine, thread, NULL);
        free(thread);
        return result;
    }
    pthread_mutex_lock(&engine->mutex);
    thread->joinable = true;
    pthread_mutex_unlock(&engine->mutex);
    return 0;
}

struct stop_request {
    lull_engine *engine;
    struct lull_progress_thread *thread;
};

/* Takes on the job of stopping the thread. Returns false while another call starts or stops it. */
static bool claim_thread(void *arg)
{
    struct stop_request *request = arg;
    pthread_mutex_lock(&request->engine->mutex);
    request->thread = request->engine->thread;
    bool claimed = request->thread == NULL || request->thread->joinable;
    if (request->thread != NULL) {
        request->thread->joinable = false;
    }
    pthread_mutex_unlock(&request->engine->mutex);
    return claimed;
}

int lull_progress_thread_join(lull_engine *engine)
{
    struct stop_request request = {.engine = engine};
    lull_poll_forever(claim_thread, &request);
    if (request.thread == NULL) {
        return 0;
    }
    atomic_store(&request.thread->stopping, true);
    lull_engine_notify(engine);
    lull_sleep_join(request.thread->id);
    swap_thread(engine, request.thread, NULL);
    free(request.thread);
    struct lull_saved_error error;
    return lull_saved_error_collect(engine, &error) ? lull_saved_error_report(&error) : 0;
}

int lull_progress_thread_stop(lull_engine *engine)
{
    return lull_in_callback() ? lull_fail_in_callback() : lull_progress_thread_join(engine);
}
