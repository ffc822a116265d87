/*
 * lull is activated by the program's first call that starts MPI. Before that, and if lull falls
 * back to the library's own waiting, the wrappers only pass calls on.
 */
#include "preload/mpi/start.h"

#include "preload/common/launcher.h"
#include "preload/mpi/async.h"
#include "preload/mpi/hook_switch.h"
#include "preload/mpi/library.h"
#include "preload/mpi/network.h"
#include "preload/mpi/symbols.h"
#include "preload/mpi/thread.h"
#include "preload/mpi/workarounds/mpich4_finalize.h"
#include "preload/mpi/workarounds/openmpi4_environment.h"
#include "preload/mpi/wrappers.h"
#include "sys/settings.h"
#include "trace/counters.h"

#include <string.h>

enum {
    TITLE_BYTES = 80
};

static struct lull_object library;
static const struct lull_mpi_implementation
    *implementation;        /* NULL if the program runs without lull */
static int thread_multiple; /* the library's value of MPI_THREAD_MULTIPLE */

static bool wants_thread(void)
{
    return implementation != NULL && lull_setting_value(LULL_SETTING_MPI_ASYNC) != 0;
}

static void read_probe(const struct lull_trace_probe *probe, void *arg)
{
    (void)arg;
    uint64_t waiting_ns = lull_counter_read(LULL_COUNTER_SPIN_NS) +
                          lull_counter_read(LULL_COUNTER_YIELD_NS) +
                          lull_counter_read(LULL_COUNTER_SLEEP_NS);
    lull_trace_counters(probe, &(struct lull_trace_count){"waiting_ns", waiting_ns}, 1);
}

static void activate(void)
{
    static struct lull_trace_probe probe = {.part = "mpi", .read = read_probe};
    char title[TITLE_BYTES];
    if (!lull_preload_may_activate(LULL_RUNTIME_MPI, "MPI")) {
        return;
    }
    implementation = lull_mpi_hook_library(&library, title, sizeof title);
    if (implementation == NULL) {
        lull_preload_fall_back("unknown MPI library or build", title);
        return;
    }
    thread_multiple = lull_mpi_thread_multiple(&library);
    lull_preload_activate(title);
    LULL_SET(&lull_mpi_baseline, LULL_BASELINE_SPIN);
    lull_trace_rank(lull_launcher_rank(), lull_launcher_size());
    lull_trace_probe_add(&probe);
}

static void start_thread(void)
{
    int level = 0;
    ((int (*)(int *))lull_mpi_function("PMPI_Query_thread"))(&level);
    int error = level == thread_multiple ? lull_async_start(implementation) : -1;
    if (error != 0) {
        lull_preload_warn("no progress thread",
                          error < 0 ? "MPI does not provide MPI_THREAD_MULTIPLE" : strerror(error),
                          "the program runs without it");
    }
}

/* The nesting depth of calls that start MPI, since the library may implement one with another. */
static LULL_THREAD_LOCAL unsigned start_depth;

static void before_start(const char *name)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_begun)) {
        activate();
    }
    lull_mpi_ensure_hooks_on();
    start_depth++;
    lull_mpi_enter(LULL_MPI_BLOCKING, name, NULL);
}

static int after_start(int result, bool has_world)
{
    lull_mpi_leave(LULL_MPI_BLOCKING);
    if (--start_depth > 0 || implementation == NULL || result != LULL_MPI_SUCCESS) {
        return result;
    }
    lull_network_hook();
    if (implementation->after_init != NULL) {
        implementation->after_init();
    }
    if (has_world && wants_thread()) {
        start_thread();
    }
    return result;
}

/* The library's original functions: those named MPI_*, and those named PMPI_*. */
static struct originals {
    lull_function Init, Init_thread, Session_init, Finalize, Abort;
} mpi, pmpi;

typedef int (*init_thread_fn)(void *argc, void *argv, int level, int *provided);

static int on_init(const struct originals *original, void *argc, void *argv)
{
    int provided = 0;
    before_start("MPI_Init");
    int result =
        wants_thread()
            ? ((init_thread_fn)original->Init_thread)(argc, argv, thread_multiple, &provided)
            : ((int (*)(void *, void *))original->Init)(argc, argv);
    return after_start(result, true);
}

static int on_init_thread(const struct originals *original, void *argc, void *argv, int level,
                          int *provided)
{
    before_start("MPI_Init_thread");
    level = wants_thread() ? thread_multiple : level;
    return after_start(((init_thread_fn)original->Init_thread)(argc, argv, level, provided), true);
}

static int on_session_init(const struct originals *original, void *info, void *handler, void *out)
{
    before_start("MPI_Session_init");
    return after_start(
        ((int (*)(void *, void *, void *))original->Session_init)(info, handler, out), false);
}

static int on_finalize(const struct originals *original)
{
    lull_async_stop();
    lull_mpi_ensure_hooks_on();
    lull_mpi_is_finalizing = true;
    lull_mpi_enter(LULL_MPI_BLOCKING, "MPI_Finalize", NULL);
    int result = ((int (*)(void))original->Finalize)();
    lull_mpi_leave(LULL_MPI_BLOCKING);
    lull_mpi_is_finalizing = false;
    return result;
}

static int on_abort(const struct originals *original, void *communicator, int status)
{
    lull_preload_before_abort();
    return ((int (*)(void *, int))original->Abort)(communicator, status);
}

#define WRAP(original, name, parameters, call)                                                     \
    static int original##_##name parameters                                                        \
    {                                                                                              \
        return call;                                                                               \
    }
#define WRAP_ALL(original)                                                                         \
    WRAP(original, Init, (void *argc, void *argv), on_init(&(original), argc, argv))               \
    WRAP(original, Init_thread, (void *argc, void *argv, int level, int *provided),                \
         on_init_thread(&(original), argc, argv, level, provided))                                 \
    WRAP(original, Session_init, (void *info, void *handler, void *out),                           \
         on_session_init(&(original), info, handler, out))                                         \
    WRAP(original, Finalize, (void), on_finalize(&(original)))                                     \
    WRAP(original, Abort, (void *communicator, int status),                                        \
         on_abort(&(original), communicator, status))
WRAP_ALL(mpi)
WRAP_ALL(pmpi)

/* clang-format off */
#define HOOKS(name) {"MPI_" #name, (lull_function)mpi_##name, &mpi.name}, \
                    {"PMPI_" #name, (lull_function)pmpi_##name, &pmpi.name}
/* clang-format on */

static bool is_wrapped(const struct lull_object *object, void *arg)
{
    (void)arg;
    return lull_object_function(object, "PMPI_Init") == (lull_function)pmpi_Init;
}

/*
 * An MPI library defines both functions. A profiler or a serial stub library defines at most one.
 */
static bool is_mpi_library(const struct lull_object *object, void *arg)
{
    (void)arg;
    return lull_object_function(object, "PMPI_Get_library_version") != NULL &&
           lull_object_function(object, "PMPI_Init") != NULL;
}

void lull_mpi_find(void)
{
    static const struct lull_hook hooks[] = {HOOKS(Init), HOOKS(Init_thread), HOOKS(Session_init),
                                             HOOKS(Finalize), HOOKS(Abort)};
    static bool has_failed;
    lull_openmpi4_forward_environment();
    /*
     * Check that the wrappers are still in place: the library may have been unloaded and loaded
     * again.
     */
    if (has_failed || (pmpi.Init != NULL && lull_objects_visit(is_wrapped, NULL, NULL)) ||
        !lull_objects_visit(is_mpi_library, NULL, &library)) {
        return;
    }
    has_failed = !lull_mpi_wrap(&library) ||
                 !lull_hook_exports(&library, hooks, sizeof hooks / sizeof *hooks);
    if (has_failed) {
        lull_preload_fall_back("cannot write to the MPI library's symbol table", strerror(errno));
    }
}
