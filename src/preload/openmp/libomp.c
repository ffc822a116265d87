/*
 * A thread of libomp spins and yields for its "blocktime", which is 200 ms by default, and then
 * waits on a condition variable. lull serves both the yields and the condition variable, and sets
 * the blocktime before each parallel region, as the program could have.
 *
 * With a blocktime of 0, every wait is lull's from its start, and idle workers soon sleep. But
 * every release then takes libomp's slow path, which doubles the cost of a barrier. So a region
 * gets 0 only while it has credit. It earns credit for each long serial phase that follows it, and
 * spends credit on each slow release. Other regions keep the default. The next shortest value, 1
 * ms, would not do for those: threads would sleep whenever one of them is preempted, and the
 * scheduler would then move them all to one CPU.
 */
#include "preload/openmp/libomp.h"

#include "clock/clock.h"
#include "preload/common/hooks.h"
#include "preload/common/pthread_hooks.h"
#include "sys/scheduler.h"

enum {
    DEFAULT_BLOCKTIME_MS = 200,
    REGION_BITS = 4
};

/* Workers are better off spinning through a shorter serial phase. */
#define LONG_PHASE_NS (2 * LULL_MS)

/* A slow release costs about 0.5 us, so this price keeps their cost to 2% of the serial phases. */
#define RELEASE_PRICE_NS (25 * LULL_US)
#define MAX_CREDIT_NS (10 * LULL_MS)

/*
 * __kmp_fork_call() starts every region, for clang's interface and for GCC's. It has seven
 * parameters of one word each, and the fifth is the region's code. The function is private, so the
 * hook passes on three more words in case another build has more.
 */
#define FORK_PARAMETERS                                                                            \
    void *a, void *b, void *c, void *d, void *code, void *f, void *g, void *h, void *i, void *j
typedef int (*fork_fn)(FORK_PARAMETERS);

static const char *take_over(const struct lull_object *object);

static const char *const policies[] = {"OMP_WAIT_POLICY", "KMP_BLOCKTIME", "KMP_LIBRARY",
                                       "KMP_USE_YIELD", NULL};
static const struct lull_team_library library = {LULL_RUNTIME_OPENMP, "libomp", policies,
                                                 take_over};

static struct {
    struct lull_object object;
    atomic_bool has_forked;
    fork_fn fork;
    int (*get_level)(void);
    int (*get_blocktime)(void);
    lull_function set_blocktime;
    lull_function set_blocktime_by_reference; /* for Fortran */
} libomp;

/* What a thread that starts regions knows about them. */
static LULL_THREAD_LOCAL struct {
    struct region {
        const void *code;
        int64_t credit_ns;
    } regions[1 << REGION_BITS], *last;
    uint64_t last_start;
    uint64_t last_signals;
    uint64_t preemptions;
    int blocktime; /* what lull set for the last region */
    bool has_program_set_blocktime;
} self;

/* Returns how long the thread has run since it last started a region or waited, or 0 if unsure. */
static uint64_t long_phase_ns(uint64_t now)
{
    uint64_t length = now - lull_max(self.last_start, lull_hooked_thread.last_waited_at);
    if (length < LONG_PHASE_NS) {
        return 0;
    }
    /* A thread that was preempted between two short regions has not been in a serial phase. */
    uint64_t before = self.preemptions;
    self.preemptions = lull_scheduler_preemptions();
    return self.preemptions == before ? length : 0;
}

/* The program may choose a value that lull also uses, so only the call shows that it has chosen. */
static void on_set_blocktime(int milliseconds)
{
    self.has_program_set_blocktime = true;
    ((void (*)(int))libomp.set_blocktime)(milliseconds);
}

static void on_set_blocktime_by_reference(const int *milliseconds)
{
    self.has_program_set_blocktime = true;
    ((void (*)(const int *))libomp.set_blocktime_by_reference)(milliseconds);
}

static void settle_last_region(uint64_t now)
{
    int64_t credit = self.last->credit_ns + (int64_t)long_phase_ns(now);
    if (self.blocktime == 0) {
        uint64_t releases = lull_hooked_thread.signals - self.last_signals + 1;
        credit -= (int64_t)(releases * RELEASE_PRICE_NS);
    }
    self.last->credit_ns = credit < (int64_t)MAX_CREDIT_NS ? credit : (int64_t)MAX_CREDIT_NS;
}

static void choose_blocktime(const void *code)
{
    int current = libomp.get_blocktime();
    /*
     * A program can also choose with calls such as kmp_set_defaults(). The default is no choice,
     * because libomp returns to it in a forked child and after a hard pause.
     */
    if (self.has_program_set_blocktime ||
        (current != DEFAULT_BLOCKTIME_MS && (self.last == NULL || current != self.blocktime))) {
        return;
    }
    uint64_t now = lull_now();
    if (self.last != NULL) {
        settle_last_region(now);
    }
    self.last = &self.regions[lull_hash_address(code, REGION_BITS)];
    if (self.last->code != code) {
        *self.last = (struct region){.code = code};
    }
    self.last_start = now;
    self.last_signals = lull_hooked_thread.signals;
    self.blocktime = self.last->credit_ns > 0 ? 0 : DEFAULT_BLOCKTIME_MS;
    if (self.blocktime != current) {
        ((void (*)(int))libomp.set_blocktime)(self.blocktime);
    }
}

/* libomp reads its variables on first use, so a program can still set one after it was loaded. */
static bool has_late_policy(void)
{
    return !LULL_GET(&libomp.has_forked) && !atomic_exchange(&libomp.has_forked, true) &&
           lull_team_has_policy(&library, &libomp.object);
}

static int on_fork(FORK_PARAMETERS)
{
    if (has_late_policy()) {
        lull_unhook_pthreads(&libomp.object);
        lull_hook_import(&libomp.object, "__kmp_fork_call", (lull_function)libomp.fork);
    } else if (libomp.get_level() == 0) {
        /* A nested region inherits its blocktime. */
        choose_blocktime(code);
    }
    return libomp.fork(a, b, c, d, code, f, g, h, i, j);
}

static const char *take_over(const struct lull_object *object)
{
    /* The first two names do the same, so one hook serves both. */
    static lull_function unused;
    static const struct lull_hook setters[] = {
        {"kmpc_set_blocktime", (lull_function)on_set_blocktime, &libomp.set_blocktime},
        {"kmp_set_blocktime", (lull_function)on_set_blocktime, &unused},
        {"kmp_set_blocktime_", (lull_function)on_set_blocktime_by_reference,
         &libomp.set_blocktime_by_reference}};
    struct lull_object first;
    if (lull_objects_find("__kmp_fork_call", &first) && first.base != object->base) {
        return "another copy of libomp was loaded first";
    }
    libomp.fork = (fork_fn)lull_object_function(object, "__kmp_fork_call");
    libomp.get_level = (int (*)(void))lull_object_function(object, "omp_get_level");
    libomp.get_blocktime = (int (*)(void))lull_object_function(object, "kmp_get_blocktime");
    libomp.set_blocktime = lull_object_function(object, "kmpc_set_blocktime");
    if (libomp.fork == NULL || libomp.get_level == NULL || libomp.get_blocktime == NULL ||
        libomp.set_blocktime == NULL || !lull_object_imports(object, "__kmp_fork_call")) {
        return LULL_TEAM_UNKNOWN_BUILD;
    }
    if (!lull_object_defines_version(object, "GOMP_1.0")) {
        return LULL_TEAM_STATIC_COPY;
    }
    const char *obstacle = lull_hook_pthreads(object, LULL_RUNTIME_OPENMP);
    if (obstacle == NULL) {
        libomp.object = *object;
        LULL_SET(&libomp.has_forked, false);
        lull_hook_import(object, "__kmp_fork_call", (lull_function)on_fork);
        lull_hook_exports(object, setters, sizeof setters / sizeof *setters);
    }
    return obstacle;
}

void lull_libomp_inspect(const struct lull_object *object)
{
    /* After a failed dlopen(), a copy that has been taken over may be inspected again. */
    if (lull_object_function(object, "__kmpc_barrier") != NULL &&
        lull_object_function(object, "kmpc_set_blocktime") != (lull_function)on_set_blocktime) {
        lull_team_take_over(&library, object);
    }
}
