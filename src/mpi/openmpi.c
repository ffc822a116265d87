/*
 * Every wait in Open MPI is a loop around opal_progress(). That runs the registered callbacks and,
 * if none reported an event and opal_progress_yield_when_idle is set, yields. So a callback of ours
 * opens each pass, and the yield, which is redirected here, closes the idle ones.
 */
#include "mpi/idle.h"
#include "mpi/library.h"

#include <sched.h>
#include <stdlib.h>

static bool *yields_when_idle;
static lull_function register_callback;
static lull_function progress;
static bool would_yield; /* without lull */

/* Over UCX, a wait polls by itself, and makes a pass only once in this setting's 100 polls. */
static const char polls_a_pass[] = "OMPI_MCA_opal_common_ucx_progress_iterations";
static bool has_set_polls;

static void ask_for_every_pass(void)
{
    has_set_polls =
        getenv(polls_a_pass) == NULL && getenv("OMPI_MCA_pml_ucx_progress_iterations") == NULL &&
        getenv("OMPI_MCA_osc_ucx_progress_iterations") == NULL && setenv(polls_a_pass, "1", 1) == 0;
}

static int open_pass(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (self->pass_open) {
        self->moved = true;
        if (self->call == LULL_MPI_BLOCKING) {
            lull_board_ring();
        }
    }
    self->pass_open = true;
    return 0;
}

static int close_pass(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    bool ends_pass = self->pass_open;
    self->pass_open = false;
    if (ends_pass && self->call == LULL_MPI_BLOCKING) {
        lull_mpi_idle_pass();
    } else if (would_yield && (self->call != LULL_MPI_TESTING || self->is_working)) {
        /* It is no wait that lull knows of, so Open MPI has its way. */
        sched_yield();
    }
    return 0;
}

static void yield_thread(void)
{
    close_pass();
}

static bool hook(const struct link_map *library)
{
    (void)library;
    yields_when_idle = lull_mpi_variable("opal_progress_yield_when_idle");
    register_callback = lull_mpi_function("opal_progress_register");
    progress = lull_mpi_function("opal_progress");
    const struct link_map *opal = lull_object_at(lull_mpi_variable("opal_progress_register"));
    would_yield = true;
    if (yields_when_idle == NULL || register_callback == NULL || progress == NULL || opal == NULL ||
        !lull_slots_redirect(opal, "sched_yield", (lull_function)close_pass)) {
        return false;
    }
    ask_for_every_pass();
    return true;
}

static void started(void)
{
    static bool has_started;
    if (!has_started) {
        would_yield = *yields_when_idle;
        has_started = true;
        if (has_set_polls) {
            unsetenv(polls_a_pass);
        }
    }
    /* Version 5 can be set to yield by sleeping. */
    lull_function *yield = lull_mpi_variable("opal_threads_pthreads_yield_fn");
    if (yield != NULL) {
        *yield = yield_thread;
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
