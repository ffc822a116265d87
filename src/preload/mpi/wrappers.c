/*
 * A wrapper records what kind of call the thread is in, so that the hooks know whether it may
 * sleep. After the call it wakes the sleeping ranks on the host. The wrappers replace the library's
 * own MPI_* and PMPI_* functions, so a profiler stays between the program and lull, and the Fortran
 * bindings reach the wrappers too.
 *
 * All arguments of these functions are integers or pointers, and on 64-bit Linux each takes one
 * register or one word of the stack. So the wrappers need no MPI header, and work with every ABI.
 */
#include "preload/mpi/wrappers.h"

#include "preload/mpi/async.h"
#include "preload/mpi/hook_switch.h"
#include "preload/mpi/thread.h"
#include "preload/mpi/workarounds/mpich4_finalize.h"

#include <string.h>

typedef void *word;

/* LIST_n(word) is a list of n parameters, and LIST_n() passes them on as arguments. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type name or empty. */
#define LIST_1(type) type a
#define LIST_2(type) LIST_1(type), type b
#define LIST_3(type) LIST_2(type), type c
#define LIST_4(type) LIST_3(type), type d
#define LIST_5(type) LIST_4(type), type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_7(type) LIST_6(type), type g
#define LIST_8(type) LIST_7(type), type h
#define LIST_9(type) LIST_8(type), type i
#define LIST_10(type) LIST_9(type), type j
#define LIST_11(type) LIST_10(type), type k
#define LIST_12(type) LIST_11(type), type l
#define LIST_13(type) LIST_12(type), type m
/* NOLINTEND(bugprone-macro-parentheses) */

enum kind {
    WAITS,     /* may block */
    FINALIZES, /* may block, and may shut MPI down */
    OPENS,     /* may block, and opens a file */
    CLOSES,    /* may block, and closes a file */
    FLUSHES,   /* may block, but is also how programs poll a window */
    POLLS,     /* never blocks, and is called in loops */
    STARTS     /* never blocks, and starts an operation */
};

LULL_INLINE enum lull_mpi_call call_of(enum kind kind)
{
    if (kind == POLLS || kind == STARTS) {
        return LULL_MPI_NONBLOCKING;
    }
    return kind == FLUSHES ? LULL_MPI_FLUSHING : LULL_MPI_BLOCKING;
}

/*
 * Returns whether it called lull_async_enter(). Nothing may depend on the matching leave(), which
 * is skipped if an error handler throws.
 */
LULL_INLINE bool enter(enum kind kind, const char *name, const void *call_site)
{
    bool has_thread = kind != POLLS && lull_async_is_running();
    if (kind != POLLS) {
        lull_mpi_ensure_hooks_on();
    }
    if (kind == OPENS) {
        lull_async_add_file();
    }
    if (LULL_UNLIKELY(has_thread)) {
        lull_async_enter();
    }
    if (kind == FINALIZES) {
        lull_mpi_is_finalizing = true;
    }
    lull_mpi_enter(call_of(kind), name, call_site);
    return has_thread;
}

LULL_INLINE void leave(enum kind kind, bool has_thread, bool succeeded)
{
    bool file_is_gone = (kind == OPENS && !succeeded) || (kind == CLOSES && succeeded);
    lull_mpi_leave(call_of(kind));
    if (kind == FINALIZES) {
        lull_mpi_is_finalizing = false;
    }
    if (file_is_gone) {
        lull_async_remove_file();
    }
    if (LULL_UNLIKELY(has_thread)) {
        lull_async_leave(kind == STARTS || file_is_gone);
    }
    if (kind == POLLS || kind == FLUSHES) {
        lull_mpi_maybe_yield();
    }
}

#define WRAP(symbol, name, kind, words)                                                            \
    static lull_function original_##symbol;                                                        \
    static int wrap_##symbol(LIST_##words(word))                                                   \
    {                                                                                              \
        bool has_thread = enter(kind, name, __builtin_return_address(0));                          \
        int result = ((int (*)(LIST_##words(word)))original_##symbol)(LIST_##words());             \
        leave(kind, has_thread, result == LULL_MPI_SUCCESS);                                       \
        return result;                                                                             \
    }
#define ONE(name, kind, words)                                                                     \
    WRAP(MPI_##name, "MPI_" #name, kind, words) WRAP(PMPI_##name, "MPI_" #name, kind, words)
#include "preload/mpi/functions.h"
#undef ONE

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the expansion is one term of a sum. */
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

/*
 * The table is filled at run time. With a static initialiser, every process under `lull exec` would
 * relocate thousands of pointers as it starts, even if it never uses MPI.
 */
bool lull_mpi_wrap(const struct lull_object *library)
{
    struct lull_hook *next = hooks;
#define HOOK(symbol) set_hook(next++, #symbol, (lull_function)wrap_##symbol, &original_##symbol);
#define ONE(name, kind, words) HOOK(MPI_##name) HOOK(PMPI_##name)
#include "preload/mpi/functions.h"
    return lull_hook_exports(library, hooks, HOOK_COUNT);
}

lull_function lull_mpi_original(const char *name)
{
    for (size_t index = 0; index < HOOK_COUNT; index++) {
        if (strcmp(hooks[index].name, name) == 0) {
            return *hooks[index].original;
        }
    }
    return NULL;
}
