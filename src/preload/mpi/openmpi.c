/*
 * Every wait in Open MPI is a loop around opal_progress(). That runs the registered callbacks and,
 * if none reported an event and opal_progress_yield_when_idle is set, yields. So a callback of ours
 * opens each pass, and the yield, which is redirected here, closes the idle ones.
 */
#include "preload/mpi/library.h"
#include "preload/mpi/openmpi_followers.h"
#include "preload/mpi/thread.h"

#include <sched.h>

static bool *yields_when_idle;
static const bool *uses_threads;
static lull_function register_callback;
static lull_function unregister_callback;
static lull_function progress;

/* Version 5 yields through a variable, and can be set to do so by sleeping. */
static void (*own_yield)(void);

static LULL_THREAD_LOCAL enum pass {
    NO_PASS,
    OPEN_PASS,
    FOLLOWERS_PASS /* whose caller does its own waiting */
} pass;

static int open_pass(void)
{
    if (pass == NO_PASS) {
        pass = OPEN_PASS;
    } else if (pass == OPEN_PASS) {
        /* The last one was never closed, so it did some work. */
        lull_mpi_progress();
        lull_mpi_notify();
    }
    return 0;
}

static void make_followers_pass(void)
{
    pass = FOLLOWERS_PASS;
    progress();
    if (pass != NO_PASS) {
        pass = NO_PASS;
        lull_mpi_notify();
    }
}

static LULL_OUT_OF_LINE int idle_or_yield(enum pass closed)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (closed == OPEN_PASS && lull_mpi_idle(0)) {
        bool sleeps = lull_wait_is_sleeping(&self->wait);
        if (LULL_GET(&lull_leader_sleeps) != sleeps && self->own_eventcount == NULL) {
            LULL_SET(&lull_leader_sleeps, sleeps);
        }
    } else if (closed == NO_PASS || (closed == OPEN_PASS && LULL_GET(&lull_mpi_polls_yield))) {
        /* Without a pass, this yield is in some other loop, or the callback is not there yet. */
        own_yield();
    }
    return 0;
}

static int close_pass(void)
{
    enum pass closed = pass;
    pass = NO_PASS;
    return !LULL_GET(&lull_mpi_polls_yield) && lull_mpi_skip_first_poll() ? 0
                                                                          : idle_or_yield(closed);
}

static void close_pass_in_version_5(void)
{
    close_pass();
}

static void call_sched_yield(void)
{
    sched_yield();
}

static lull_function *find_yield_variable(void)
{
    return lull_mpi_variable("opal_threads_pthreads_yield_fn");
}

static bool hook(const struct lull_object *library, long release)
{
    (void)library;
    (void)release;
    struct lull_object opal;
    yields_when_idle = lull_mpi_variable("opal_progress_yield_when_idle");
    register_callback = lull_mpi_function("opal_progress_register");
    unregister_callback = lull_mpi_function("opal_progress_unregister");
    progress = lull_mpi_function("opal_progress");
    uses_threads = lull_mpi_variable("opal_uses_threads");
    if (yields_when_idle == NULL || uses_threads == NULL || register_callback == NULL ||
        unregister_callback == NULL || progress == NULL ||
        !lull_objects_find("opal_progress_register", &opal)) {
        return false;
    }
    own_yield = call_sched_yield;
    if (find_yield_variable() == NULL &&
        !lull_hook_import(&opal, "sched_yield", (lull_function)close_pass)) {
        return false;
    }
    lull_followers_hook(&opal, make_followers_pass);
    return true;
}

/* Either call ignores a request that would change nothing. */
static void switch_hooks(bool is_on)
{
    lull_function change = is_on ? register_callback : unregister_callback;
    *yields_when_idle = ((int (*)(int (*)(void)))change)(open_pass) == 0 && is_on;
}

static void started(void)
{
    static bool has_started;
    if (!has_started && *yields_when_idle) {
        LULL_SET(&lull_mpi_baseline, LULL_BASELINE_YIELD);
        LULL_SET(&lull_mpi_polls_yield, true);
    }
    has_started = true;
    lull_function *yield = find_yield_variable();
    if (yield != NULL && *yield != close_pass_in_version_5) {
        own_yield = *yield;
        *yield = close_pass_in_version_5;
    }
    switch_hooks(true);
    /* With several threads inside, one may be blocked while another tests. */
    bool may_switch = !*uses_threads && !LULL_GET(&lull_mpi_polls_yield);
    LULL_SET(&lull_mpi_switch_hooks, may_switch ? switch_hooks : NULL);
}

static void make_pass(void)
{
    progress();
}

/* At any thread level, a pass walks the file requests without a lock. */
const struct lull_mpi_flavour lull_open_mpi = {.banner = "Open MPI v",
                                               .hook = hook,
                                               .started = started,
                                               .make_pass = make_pass,
                                               .files_bar_passes = true};
