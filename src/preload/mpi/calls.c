/*
 * The wrappers tell the hooks what kind of call the thread is in, and wake the host's sleepers
 * afterwards. They replace the library's own MPI_* and PMPI_* functions, so a profiler stays
 * between the program and them, and Fortran's bindings reach them too.
 *
 * MPI's arguments are integers and pointers, each of which takes a register or a word of the stack
 * on 64-bit Linux. So a wrapper needs no MPI header, and serves every ABI.
 */
#include "preload/mpi/calls.h"

#include "preload/mpi/async.h"
#include "preload/mpi/thread.h"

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

enum kind {
    WAITS,   /* may block */
    ENDS,    /* the same, and may end MPI */
    OPENS,   /* the same, and opens a file */
    CLOSES,  /* or closes one */
    FLUSHES, /* may block, but is also how programs poll a window */
    POLLS,   /* never blocks, and is called in loops */
    STARTS   /* never blocks, and starts an operation */
};

LULL_INLINE enum lull_mpi_call call_of(enum kind kind)
{
    if (kind == POLLS || kind == STARTS) {
        return LULL_MPI_NONBLOCKING;
    }
    return kind == FLUSHES ? LULL_MPI_FLUSHING : LULL_MPI_BLOCKING;
}

/* Returns whether the progress thread was told. An error handler may throw, and skip leave(). */
LULL_INLINE bool enter(enum kind kind, const char *name, const void *call_site)
{
    bool has_thread = kind != POLLS && lull_async_runs();
    if (kind != POLLS) {
        lull_mpi_need_hooks();
    }
    if (kind == OPENS) {
        lull_async_add_file();
    }
    if (LULL_UNLIKELY(has_thread)) {
        lull_async_enter();
    }
    if (kind == ENDS) {
        lull_mpi_self.is_ending = true;
    }
    lull_mpi_enter(call_of(kind), name, call_site);
    return has_thread;
}

LULL_INLINE void leave(enum kind kind, bool has_thread, bool succeeded)
{
    bool file_is_gone = (kind == OPENS && !succeeded) || (kind == CLOSES && succeeded);
    lull_mpi_leave(call_of(kind));
    if (kind == ENDS) {
        lull_mpi_self.is_ending = false;
    }
    if (file_is_gone) {
        lull_async_remove_file();
    }
    if (LULL_UNLIKELY(has_thread)) {
        lull_async_leave(kind == STARTS || file_is_gone);
    }
    if (kind == POLLS || kind == FLUSHES) {
        lull_mpi_take_turns();
    }
}

#define WRAP(symbol, name, kind, words)                                                            \
    static lull_function original_##symbol;                                                        \
    static int wrap_##symbol(PARAMETERS_##words)                                                   \
    {                                                                                              \
        bool has_thread = enter(kind, name, __builtin_return_address(0));                          \
        int result = ((int (*)(PARAMETERS_##words))original_##symbol)(ARGUMENTS_##words);          \
        leave(kind, has_thread, result == LULL_MPI_SUCCESS);                                       \
        return result;                                                                             \
    }
#define ONE(name, kind, words)                                                                     \
    WRAP(MPI_##name, "MPI_" #name, kind, words) WRAP(PMPI_##name, "MPI_" #name, kind, words)
#include "preload/mpi/functions.h"
#undef ONE

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a term of a sum. */
#define ONE(name, kind, words) +2
enum {
    HOOK_COUNT = 0
#include "preload/mpi/functions.h"
};
#undef ONE

static struct lull_hook hooks[HOOK_COUNT];

static LULL_OUT_OF_LINE void set_hook(struct lull_hook *hook, const char *name,
                                      lull_function wrapper, lull_function *original)
{
    *hook = (struct lull_hook){name, wrapper, original};
}

/* An initialised table would have every process relocate thousands of pointers as it starts. */
bool lull_calls_wrap(const struct lull_object *library)
{
    struct lull_hook *next = hooks;
#define HOOK(symbol) set_hook(next++, #symbol, (lull_function)wrap_##symbol, &original_##symbol);
#define ONE(name, kind, words) HOOK(MPI_##name) HOOK(PMPI_##name)
#include "preload/mpi/functions.h"
    return lull_hook_exports(library, hooks, HOOK_COUNT);
}

lull_function lull_calls_original(const char *name)
{
    for (size_t index = 0; index < HOOK_COUNT; index++) {
        if (strcmp(hooks[index].name, name) == 0) {
            return *hooks[index].original;
        }
    }
    return NULL;
}
