/*
 * The wrappers tell the hooks what kind of call the thread is in, and ring the board afterwards.
 * Each passes its arguments to the function of the same name. They wrap PMPI_* as well, since
 * Fortran bindings and profilers call those. So if that function is a profiler's, the wrapper only
 * jumps to it, and the profiler still finds the program's call site as its return address.
 *
 * MPI's arguments are integers and pointers, each of which takes a register or a word of the stack
 * on 64-bit Linux. So a wrapper needs no MPI header.
 */
#include "mpi/calls.h"

#include "mpi/async.h"
#include "mpi/idle.h"
#include "mpi/library.h"
#include "mpi/loop.h"

#include <dlfcn.h>
#include <string.h>

typedef void *word;

#define PARAMETERS_1 word a
#define PARAMETERS_2 PARAMETERS_1, word b
#define PARAMETERS_3 PARAMETERS_2, word c
#define PARAMETERS_4 PARAMETERS_3, word d
#define PARAMETERS_5 PARAMETERS_4, word e
#define PARAMETERS_6 PARAMETERS_5, word f
#define PARAMETERS_7 PARAMETERS_6, word g
#define PARAMETERS_8 PARAMETERS_7, word h
#define PARAMETERS_9 PARAMETERS_8, word i
#define PARAMETERS_10 PARAMETERS_9, word j
#define PARAMETERS_11 PARAMETERS_10, word k
#define PARAMETERS_12 PARAMETERS_11, word l
#define PARAMETERS_13 PARAMETERS_12, word m
#define ARGUMENTS_1 a
#define ARGUMENTS_2 ARGUMENTS_1, b
#define ARGUMENTS_3 ARGUMENTS_2, c
#define ARGUMENTS_4 ARGUMENTS_3, d
#define ARGUMENTS_5 ARGUMENTS_4, e
#define ARGUMENTS_6 ARGUMENTS_5, f
#define ARGUMENTS_7 ARGUMENTS_6, g
#define ARGUMENTS_8 ARGUMENTS_7, h
#define ARGUMENTS_9 ARGUMENTS_8, i
#define ARGUMENTS_10 ARGUMENTS_9, j
#define ARGUMENTS_11 ARGUMENTS_10, k
#define ARGUMENTS_12 ARGUMENTS_11, l
#define ARGUMENTS_13 ARGUMENTS_12, m

struct target {
    /* One of the two is set by the first call. */
    _Atomic(lull_function) function;
    _Atomic(lull_function) profiler;
    const char *name;
};

static int missing(void)
{
    return LULL_MPI_MISSING;
}

LULL_INLINE lull_function get(const _Atomic(lull_function) *slot)
{
    return atomic_load_explicit(slot, memory_order_relaxed);
}

/* Returns the function that is to be wrapped, or NULL if the target is a profiler. */
static LULL_OUT_OF_LINE lull_function resolve(struct target *target, const void *caller)
{
    if (get(&target->profiler) != NULL) {
        return NULL;
    }
    int saved_errno = errno;
    lull_function function = lull_mpi_next(target->name, caller);
    bool is_profiler = function != NULL && lull_mpi_is_profiler(function, target->name);
    errno = saved_errno;
    atomic_store_explicit(is_profiler ? &target->profiler : &target->function, function,
                          memory_order_relaxed);
    if (is_profiler) {
        return NULL;
    }
    return function != NULL ? function : (lull_function)missing;
}

/* What a wrapper keeps over its call. An error handler may throw, and skip the second half. */
struct entry {
    enum lull_mpi_call outer;
    bool has_thread;
};

LULL_INLINE struct entry enter_call(void)
{
    bool has_thread = lull_async_runs();
    if (LULL_UNLIKELY(has_thread)) {
        lull_async_enter();
    }
    return (struct entry){lull_mpi_enter(), has_thread};
}

LULL_INLINE void leave_call(struct entry entry, bool starts)
{
    lull_mpi_leave(entry.outer);
    if (LULL_UNLIKELY(entry.has_thread)) {
        lull_async_leave(starts);
    }
}

static void leave_file_call(struct entry entry, bool is_closed)
{
    if (is_closed) {
        lull_async_remove_file();
    }
    leave_call(entry, is_closed);
}

LULL_INLINE struct entry enter_test(void)
{
    struct entry entry = {.outer = lull_mpi_self.call};
    lull_mpi_self.call = LULL_MPI_TESTING;
    lull_loop_begin_test();
    return entry;
}

/* The upper half of a word that holds an int may be anything. */
static uint32_t mix(uint32_t hash, word argument)
{
    return (hash ^ (uint32_t)(uintptr_t)argument) * UINT32_C(0x01000193);
}

/* Fortran's bindings pass every request at one address, so it is told by its handle. */
static uint32_t handle_at(word request)
{
    uint32_t handle = 0;
    memcpy(&handle, request, sizeof handle);
    return handle;
}

/* `answer` is the flag or the count that says whether the test found something. */
#define LEAVE_TEST(answer, question)                                                               \
    if (result != LULL_MPI_SUCCESS || *(const int *)(answer) != 0) {                               \
        lull_loop_found();                                                                         \
    } else {                                                                                       \
        lull_loop_missed(question);                                                                \
    }                                                                                              \
    lull_mpi_self.call = entry.outer

#define ENTER_WAITS enter_call()
#define ENTER_ENDS (lull_mpi_self.is_ending = true, enter_call())
#define ENTER_OPENS (lull_async_add_file(), enter_call())
#define ENTER_CLOSES enter_call()
#define ENTER_STARTS enter_call()
#define ENTER_TESTS_REQUEST enter_test()
#define ENTER_TESTS_SECOND enter_test()
#define ENTER_TESTS_THIRD enter_test()
#define ENTER_TESTS_FOURTH enter_test()
#define LEAVE_WAITS leave_call(entry, false)
#define LEAVE_ENDS (leave_call(entry, false), lull_mpi_self.is_ending = false)
#define LEAVE_OPENS leave_file_call(entry, result != LULL_MPI_SUCCESS)
#define LEAVE_CLOSES leave_file_call(entry, result == LULL_MPI_SUCCESS)
#define LEAVE_STARTS leave_call(entry, true)
#define LEAVE_TESTS_REQUEST LEAVE_TEST(b, handle_at(a))
#define LEAVE_TESTS_SECOND LEAVE_TEST(b, mix(0, a))
#define LEAVE_TESTS_THIRD LEAVE_TEST(c, mix(mix(0, a), b))
#define LEAVE_TESTS_FOURTH LEAVE_TEST(d, mix(mix(mix(0, a), b), c))

#define CALL(function, words) ((int (*)(PARAMETERS_##words))(function))(ARGUMENTS_##words)

/* NOLINTBEGIN(bugprone-macro-parentheses): `linkage` is no expression. */
#define WRAP(linkage, wrapper, symbol, kind, words)                                                \
    static struct target target_##symbol = {.name = #symbol};                                      \
    linkage int wrapper(PARAMETERS_##words);                                                       \
    linkage int wrapper(PARAMETERS_##words)                                                        \
    {                                                                                              \
        lull_function function = get(&target_##symbol.function);                                   \
        if (LULL_UNLIKELY(function == NULL)) {                                                     \
            function = resolve(&target_##symbol, __builtin_return_address(0));                     \
        }                                                                                          \
        if (LULL_UNLIKELY(function == NULL)) {                                                     \
            return CALL(get(&target_##symbol.profiler), words);                                    \
        }                                                                                          \
        struct entry entry = ENTER_##kind;                                                         \
        int result = CALL(function, words);                                                        \
        LEAVE_##kind;                                                                              \
        return result;                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/*
 * A program may ask whether its MPI has one of the newer functions by a weak reference, as mpi4py
 * does. So those are not exported, but put in the place of the library's once it is known.
 */
#define OLD(name, kind, words)                                                                     \
    WRAP(LULL_MPI_EXPORT, MPI_##name, MPI_##name, kind, words)                                     \
    WRAP(LULL_MPI_EXPORT, PMPI_##name, PMPI_##name, kind, words)
#define NEW(name, kind, words) WRAP(static, wrap_##name, PMPI_##name, kind, words)
#include "mpi/functions.h"
#undef OLD
#undef NEW

static const struct newer {
    struct target *target;
    lull_function wrapper;
} newer[] = {
#define OLD(name, kind, words)
#define NEW(name, kind, words) {&target_PMPI_##name, (lull_function)wrap_##name},
#include "mpi/functions.h"
};

/* A call that goes to a profiler is left alone; the profiler's own call is redirected. */
static lull_function choose_newer(const char *name, const void *arg)
{
    (void)arg;
    const char *plain = name + (name[0] == 'P');
    if (strncmp(plain, "MPI_", strlen("MPI_")) != 0) {
        return NULL;
    }
    for (const struct newer *row = newer; row < newer + sizeof newer / sizeof *newer; row++) {
        if (strcmp(plain, row->target->name + 1) == 0) {
            lull_function function = lull_mpi_function(row->target->name);
            atomic_store_explicit(&row->target->function, function, memory_order_relaxed);
            return function != NULL && lull_mpi_is_own(name) ? row->wrapper : NULL;
        }
    }
    return NULL;
}

static bool redirect_in(void *handle, void *arg)
{
    struct link_map *object = NULL;
    if (dlinfo(handle, RTLD_DI_LINKMAP, &object) == 0) {
        lull_slots_choose(object, choose_newer, arg);
    }
    return false;
}

void lull_calls_redirect_newer(void)
{
    lull_objects_visit(redirect_in, NULL);
}
