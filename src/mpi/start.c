/* Starting and ending MPI. Until a program starts it, the preload does nothing at all. */
#include "mpi/async.h"
#include "mpi/calls.h"
#include "mpi/idle.h"
#include "mpi/library.h"
#include "mpi/loop.h"
#include "mpi/stats.h"
#include "sys/settings.h"
#include "wait/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* As `lull exec` exits when it cannot start the program. */
    STATUS_REFUSED = 125,
    TITLE_BYTES = 80
};

static struct {
    const struct lull_mpi_flavour *flavour; /* NULL if the program runs without lull */
    char title[TITLE_BYTES];
} mpi;

static bool is_on(enum lull_setting_id id)
{
    return lull_setting_value(id) != 0;
}

/* One write, so that the ranks' lines stay whole. */
static void give_up(const char *cause, const char *detail, const char *outcome)
{
    bool is_fatal = is_on(LULL_SETTING_MPI_REQUIRE);
    dprintf(STDERR_FILENO, "lull: %s: %s; %s\n", cause, detail,
            is_fatal ? "stopping, as required" : outcome);
    if (is_fatal) {
        exit(STATUS_REFUSED);
    }
}

static void attach(const void *caller)
{
    static const char unchanged[] = "the program runs without lull";
    if (lull_settings_load() < 0) {
        give_up("bad setting", lull_last_error(), unchanged);
        return;
    }
    mpi.flavour = lull_mpi_recognise(caller, mpi.title, sizeof mpi.title);
    if (mpi.flavour == NULL) {
        give_up("unknown MPI library or build", mpi.title, unchanged);
        return;
    }
    lull_mpi_idle_prepare();
    lull_loop_prepare();
    lull_calls_redirect_newer();
    lull_board_announce();
    lull_mpi_stats_trace();
    if (is_on(LULL_SETTING_MPI_STATS) && !lull_mpi_stats_start(mpi.title)) {
        give_up("cannot print the statistics", strerror(ENOMEM), "the program runs on");
    }
}

static void start_thread(void)
{
    int level = 0;
    ((int (*)(int *))lull_mpi_function("PMPI_Query_thread"))(&level);
    int error = level == LULL_MPI_THREAD_MULTIPLE ? lull_async_start(mpi.flavour) : -1;
    if (error != 0) {
        give_up("no progress thread",
                error < 0 ? "MPI does not give MPI_THREAD_MULTIPLE" : strerror(error),
                "the program runs without it");
    }
}

/* One call of MPI_Init(), MPI_Init_thread() or MPI_Session_init(). */
struct start {
    const char *name;
    const void *caller;
    enum {
        PLAIN,
        THREADED,
        SESSION
    } form;
    void *arguments[3];
    int required;
};

static int forward(lull_function next, const struct start *start)
{
    typedef int (*threaded_fn)(void *, void *, int, void *);
    void *const *argument = start->arguments;
    if (start->form == SESSION) {
        return ((int (*)(void *, void *, void *))next)(argument[0], argument[1], argument[2]);
    }
    /* A profiler sees the program's own call, and the level is raised on the way out of it. */
    if (mpi.flavour != NULL && is_on(LULL_SETTING_MPI_ASYNC) && lull_mpi_is_in_library(next)) {
        int provided = 0;
        return ((threaded_fn)lull_mpi_function("PMPI_Init_thread"))(
            argument[0], argument[1], LULL_MPI_THREAD_MULTIPLE,
            start->form == THREADED ? argument[2] : &provided);
    }
    if (start->form == THREADED) {
        return ((threaded_fn)next)(argument[0], argument[1], start->required, argument[2]);
    }
    return ((int (*)(void *, void *))next)(argument[0], argument[1]);
}

static int start_mpi(const struct start *start)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    static LULL_THREAD_LOCAL bool is_inside;
    lull_function next = lull_mpi_next(start->name, start->caller);
    if (next == NULL) {
        return LULL_MPI_MISSING;
    }
    if (is_inside) {
        return forward(next, start);
    }
    bool is_first = !atomic_flag_test_and_set(&has_begun);
    if (is_first) {
        attach(start->caller);
    }
    is_inside = true;
    enum lull_mpi_call outer = lull_mpi_enter();
    int result = forward(next, start);
    lull_mpi_leave(outer);
    is_inside = false;
    if (mpi.flavour != NULL && is_first) {
        lull_board_join();
    }
    if (mpi.flavour == NULL || result != LULL_MPI_SUCCESS) {
        return result;
    }
    if (mpi.flavour->started != NULL) {
        mpi.flavour->started();
    }
    if (start->form != SESSION && is_on(LULL_SETTING_MPI_ASYNC)) {
        start_thread();
    }
    return result;
}

static int end_mpi(const char *name, const void *caller)
{
    lull_function next = lull_mpi_next(name, caller);
    if (next == NULL) {
        return LULL_MPI_MISSING;
    }
    lull_async_stop();
    lull_mpi_self.is_ending = true;
    enum lull_mpi_call outer = lull_mpi_enter();
    int result = ((int (*)(void))next)();
    lull_mpi_leave(outer);
    lull_mpi_self.is_ending = false;
    lull_mpi_go_away();
    return result;
}

#define CALLER __builtin_return_address(0)
#define DEFINE(name, parameters, body)                                                             \
    LULL_MPI_EXPORT int name parameters;                                                           \
    int name parameters                                                                            \
    {                                                                                              \
        return body;                                                                               \
    }
#define DEFINE_ALL(prefix)                                                                         \
    DEFINE(prefix##Init, (void *argc, void *argv),                                                 \
           start_mpi(&(struct start){__func__, CALLER, PLAIN, {argc, argv}, 0}))                   \
    DEFINE(prefix##Init_thread, (void *argc, void *argv, int level, void *given),                  \
           start_mpi(&(struct start){__func__, CALLER, THREADED, {argc, argv, given}, level}))     \
    DEFINE(prefix##Session_init, (void *info, void *handler, void *out),                           \
           start_mpi(&(struct start){__func__, CALLER, SESSION, {info, handler, out}, 0}))         \
    DEFINE(prefix##Finalize, (void), end_mpi(__func__, CALLER))

DEFINE_ALL(MPI_)
DEFINE_ALL(PMPI_)
