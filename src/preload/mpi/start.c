/* Until the program starts MPI, and if lull then steps aside, the wrappers only pass calls on. */
#include "preload/mpi/start.h"

#include "init/init.h"
#include "preload/common/launcher.h"
#include "preload/mpi/async.h"
#include "preload/mpi/calls.h"
#include "preload/mpi/network.h"
#include "preload/mpi/thread.h"
#include "preload/mpi/workarounds/workarounds.h"
#include "sys/settings.h"
#include "trace/counters.h"

#include <string.h>

enum {
    TITLE_BYTES = 80
};

static struct lull_object library;
static const struct lull_mpi_flavour *flavour; /* NULL if the program runs without lull */

static bool wants_thread(void)
{
    return flavour != NULL && lull_setting_value(LULL_SETTING_MPI_ASYNC) != 0;
}

static void read_probe(const struct lull_trace_probe *probe, void *arg)
{
    (void)arg;
    uint64_t waiting_ns = lull_counter_read(LULL_COUNTER_SPIN_NS) +
                          lull_counter_read(LULL_COUNTER_YIELD_NS) +
                          lull_counter_read(LULL_COUNTER_SLEEP_NS);
    lull_trace_counters(probe, &(struct lull_trace_count){"waiting_ns", waiting_ns}, 1);
}

static void engage(void)
{
    static struct lull_trace_probe probe = {.part = "mpi", .read = read_probe};
    char title[TITLE_BYTES];
    if (lull_init() < 0) {
        lull_preload_step_aside("bad setting", lull_last_error());
        return;
    }
    flavour = lull_mpi_recognise(&library, title, sizeof title);
    if (flavour == NULL) {
        lull_preload_step_aside("unknown MPI library or build", title);
        return;
    }
    lull_preload_engage(title);
    LULL_SET(&lull_mpi_baseline, LULL_BASELINE_SPIN);
    lull_trace_rank(lull_launcher_rank(), lull_launcher_size());
    lull_trace_probe_add(&probe);
}

static void start_thread(void)
{
    int level = 0;
    ((int (*)(int *))lull_mpi_function("PMPI_Query_thread"))(&level);
    int error = level == lull_mpi_thread_multiple() ? lull_async_start(flavour) : -1;
    if (error != 0) {
        lull_preload_warn("no progress thread",
                          error < 0 ? "MPI does not give MPI_THREAD_MULTIPLE" : strerror(error),
                          "the program runs without it");
    }
}

/* One way to start MPI may call another. */
static LULL_THREAD_LOCAL unsigned start_depth;

static void before_start(const char *name)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_begun)) {
        engage();
    }
    lull_mpi_need_hooks();
    start_depth++;
    lull_mpi_enter(LULL_MPI_BLOCKING, name, NULL);
}

static int after_start(int result, bool has_world)
{
    lull_mpi_leave(LULL_MPI_BLOCKING);
    if (--start_depth > 0 || flavour == NULL || result != LULL_MPI_SUCCESS) {
        return result;
    }
    lull_network_watch();
    if (flavour->started != NULL) {
        flavour->started();
    }
    if (has_world && wants_thread()) {
        start_thread();
    }
    return result;
}

/* The library's own functions, under the names with MPI_ and under those with PMPI_. */
static struct originals {
    lull_function Init, Init_thread, Session_init, Finalize, Abort;
} mpi, pmpi;

typedef int (*init_thread_fn)(void *argc, void *argv, int level, int *provided);

static int on_init(const struct originals *own, void *argc, void *argv)
{
    int provided = 0;
    before_start("MPI_Init");
    int result =
        wants_thread()
            ? ((init_thread_fn)own->Init_thread)(argc, argv, lull_mpi_thread_multiple(), &provided)
            : ((int (*)(void *, void *))own->Init)(argc, argv);
    return after_start(result, true);
}

static int on_init_thread(const struct originals *own, void *argc, void *argv, int level,
                          int *provided)
{
    before_start("MPI_Init_thread");
    level = wants_thread() ? lull_mpi_thread_multiple() : level;
    return after_start(((init_thread_fn)own->Init_thread)(argc, argv, level, provided), true);
}

static int on_session_init(const struct originals *own, void *info, void *handler, void *out)
{
    before_start("MPI_Session_init");
    return after_start(((int (*)(void *, void *, void *))own->Session_init)(info, handler, out),
                       false);
}

static int on_finalize(const struct originals *own)
{
    lull_async_stop();
    lull_mpi_need_hooks();
    lull_mpi_self.is_ending = true;
    lull_mpi_enter(LULL_MPI_BLOCKING, "MPI_Finalize", NULL);
    int result = ((int (*)(void))own->Finalize)();
    lull_mpi_leave(LULL_MPI_BLOCKING);
    lull_mpi_self.is_ending = false;
    return result;
}

static int on_abort(const struct originals *own, void *communicator, int status)
{
    lull_preload_before_abort();
    return ((int (*)(void *, int))own->Abort)(communicator, status);
}

#define WRAP(own, name, parameters, call)                                                          \
    static int own##_##name parameters                                                             \
    {                                                                                              \
        return call;                                                                               \
    }
#define WRAP_ALL(own)                                                                              \
    WRAP(own, Init, (void *argc, void *argv), on_init(&(own), argc, argv))                         \
    WRAP(own, Init_thread, (void *argc, void *argv, int level, int *provided),                     \
         on_init_thread(&(own), argc, argv, level, provided))                                      \
    WRAP(own, Session_init, (void *info, void *handler, void *out),                                \
         on_session_init(&(own), info, handler, out))                                              \
    WRAP(own, Finalize, (void), on_finalize(&(own)))                                               \
    WRAP(own, Abort, (void *communicator, int status), on_abort(&(own), communicator, status))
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

/* Profilers and the stubs of serial builds define one of these at most. */
static bool keep_if_mpi(const struct lull_object *object, void *arg)
{
    (void)arg;
    bool is_mpi = lull_object_function(object, "PMPI_Get_library_version") != NULL &&
                  lull_object_function(object, "PMPI_Init") != NULL;
    if (is_mpi) {
        library = *object;
    }
    return is_mpi;
}

void lull_mpi_find(void)
{
    static const struct lull_hook hooks[] = {HOOKS(Init), HOOKS(Init_thread), HOOKS(Session_init),
                                             HOOKS(Finalize), HOOKS(Abort)};
    static bool is_refused;
    lull_openmpi4_forward_environment();
    /* The library may have been unloaded since, and be there anew. */
    if (is_refused || (pmpi.Init != NULL && lull_objects_visit(is_wrapped, NULL)) ||
        !lull_objects_visit(keep_if_mpi, NULL)) {
        return;
    }
    is_refused = !lull_calls_wrap(&library) ||
                 !lull_hook_exports(&library, hooks, sizeof hooks / sizeof *hooks);
    if (is_refused) {
        lull_preload_step_aside("cannot write to the MPI library's symbol table", strerror(errno));
    }
}
