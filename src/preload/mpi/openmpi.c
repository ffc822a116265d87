/*
 * Every wait in Open MPI is a loop around opal_progress(). That runs the registered callbacks and,
 * if none reported an event and opal_progress_yield_when_idle is set, yields. So a callback of ours
 * opens each pass, and the yield, which is redirected here, closes the idle ones.
 */
#include "preload/mpi/library.h"
#include "preload/mpi/thread.h"
#include "preload/mpi/workarounds/workarounds.h"

#include <sched.h>

static bool *yields_when_idle;
static lull_function register_callback;
static lull_function progress;

/* Version 5 yields through a variable, and can be set to do so by sleeping. */
static lull_function own_yield;

static LULL_THREAD_LOCAL bool pass_is_open;

static int open_pass(void)
{
    if (pass_is_open) {
        lull_mpi_progress();
        lull_mpi_notify();
    }
    pass_is_open = true;
    return 0;
}

/* Returns whether the library is to yield after all. */
static bool close_pass(void)
{
    if (!pass_is_open) {
        /* This yield is in some other loop, or the callback is not there yet. */
        return true;
    }
    pass_is_open = false;
    return !lull_mpi_idle(0) && LULL_GET(&lull_mpi_baseline) == LULL_BASELINE_YIELD;
}

static int yield_in_version_4(void)
{
    return close_pass() ? sched_yield() : 0;
}

static void yield_in_version_5(void)
{
    if (close_pass()) {
        own_yield();
    }
}

static lull_function *find_yield_variable(void)
{
    return lull_mpi_variable("opal_threads_pthreads_yield_fn");
}

static bool hook(const struct lull_object *library, long release)
{
    (void)library;
    struct lull_object opal;
    yields_when_idle = lull_mpi_variable("opal_progress_yield_when_idle");
    register_callback = lull_mpi_function("opal_progress_register");
    progress = lull_mpi_function("opal_progress");
    if (yields_when_idle == NULL || register_callback == NULL || progress == NULL ||
        !lull_objects_find("opal_progress_register", &opal)) {
        return false;
    }
    if (release < LULL_MPI_RELEASE(5, 0)) {
        lull_openmpi4_mend_wait_sync(&opal);
    }
    return find_yield_variable() != NULL ||
           lull_hook_import(&opal, "sched_yield", (lull_function)yield_in_version_4);
}

static void started(void)
{
    static bool has_started;
    if (!has_started && *yields_when_idle) {
        LULL_SET(&lull_mpi_baseline, LULL_BASELINE_YIELD);
    }
    has_started = true;
    lull_function *yield = find_yield_variable();
    if (yield != NULL && *yield != yield_in_version_5) {
        own_yield = *yield;
        *yield = yield_in_version_5;
    }
    /* It ignores a callback that it has already. */
    if (((int (*)(int (*)(void)))register_callback)(open_pass) == 0) {
        *yields_when_idle = true;
    }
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
