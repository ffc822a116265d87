/*
 * Every wait in Open MPI is a loop around opal_progress(). One call of that, a pass, runs the
 * registered callbacks. It then yields if none reported an event and opal_progress_yield_when_idle
 * is set. lull sets that flag, registers a callback that marks each pass as open, and hooks the
 * yield to close it. So a pass that reaches the yield was idle, and one that is still open when the
 * next begins did some work.
 */
#include "preload/mpi/openmpi.h"

#include "preload/mpi/hook_switch.h"
#include "preload/mpi/openmpi_followers.h"
#include "preload/mpi/symbols.h"
#include "preload/mpi/thread.h"

#include <sched.h>

static bool *yields_when_idle;
static const bool *uses_threads;
static lull_function register_callback;
static lull_function unregister_callback;
static lull_function progress;

/* How the library would yield. Open MPI 5 calls a function pointer, which can be set to sleep. */
static void (*original_yield)(void);

static LULL_THREAD_LOCAL enum pass {
    NO_PASS,
    OPEN_PASS,
    FOLLOWER_PASS /* a follower's pass, in which the hooks must not wait */
} pass;

static int open_pass(void)
{
    if (pass == NO_PASS) {
        pass = OPEN_PASS;
    } else if (pass == OPEN_PASS) {
        /* The previous pass did not reach the yield, so it did some work. */
        lull_mpi_progress();
        lull_mpi_notify();
    }
    return 0;
}

static void poll_as_follower(void)
{
    pass = FOLLOWER_PASS;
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
        if (LULL_GET(&lull_leader_is_sleeping) != sleeps && self->own_eventcount == NULL) {
            LULL_SET(&lull_leader_is_sleeping, sleeps);
        }
    } else if (closed == NO_PASS || (closed == OPEN_PASS && LULL_GET(&lull_mpi_polls_yield))) {
        /*
         * If no pass was open, the yield comes from another loop, or lull's callback is not
         * registered yet.
         */
        original_yield();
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
    original_yield = call_sched_yield;
    if (find_yield_variable() == NULL &&
        !lull_hook_import(&opal, "sched_yield", (lull_function)close_pass)) {
        return false;
    }
    lull_followers_hook(&opal, poll_as_follower);
    return true;
}

/* Registering the callback twice, or unregistering it when it is absent, has no effect. */
static void switch_hooks(bool is_on)
{
    lull_function change = is_on ? register_callback : unregister_callback;
    *yields_when_idle = ((int (*)(int (*)(void)))change)(open_pass) == 0 && is_on;
}

static void after_init(void)
{
    static bool has_started;
    if (!has_started && *yields_when_idle) {
        LULL_SET(&lull_mpi_baseline, LULL_BASELINE_YIELD);
        LULL_SET(&lull_mpi_polls_yield, true);
    }
    has_started = true;
    lull_function *yield = find_yield_variable();
    if (yield != NULL && *yield != close_pass_in_version_5) {
        original_yield = *yield;
        *yield = close_pass_in_version_5;
    }
    switch_hooks(true);
    /*
     * The hooks must stay on if the program has several threads in MPI, because one may be blocked
     * while another tests.
     */
    bool may_switch = !*uses_threads && !LULL_GET(&lull_mpi_polls_yield);
    LULL_SET(&lull_mpi_hook_switch, may_switch ? switch_hooks : NULL);
}

static void poll_once(void)
{
    progress();
}

/* Whatever the thread level, opal_progress() walks the list of file requests without a lock. */
const struct lull_mpi_implementation lull_open_mpi = {.banner = "Open MPI v",
                                                      .hook = hook,
                                                      .after_init = after_init,
                                                      .poll = poll_once,
                                                      .files_forbid_async = true};
