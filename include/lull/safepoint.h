/*
 * Stopping the world: for garbage collectors, virtual machines, profilers and live patching.
 *
 * A thread that attaches to a world is a mutator. A requester, attached or not, stops all the
 * mutators, looks at their registers and stacks, and resumes them. A mutator counts as stopped at
 * a poll, inside a native region, or where the world's signal has interrupted it. Waiting in lull
 * is none of these, so put a long wait inside a native region.
 *
 * A function whose first parameter is `self` is for that mutator's own thread, in an engine's
 * callbacks too, but not in signal handlers or in the callbacks of this header. Stopping, visiting
 * and resuming allocate nothing and take no lock that a stopped thread could hold.
 */
#ifndef LULL_SAFEPOINT_H
#define LULL_SAFEPOINT_H

#include <lull/clock.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_world lull_world;

/* Its first 32 bits are the safepoint word, which is 0 unless the thread has something to do. */
typedef struct lull_mutator lull_mutator;

typedef enum lull_mutator_state {
    LULL_MUTATOR_POLLED,      /* stopped at a poll */
    LULL_MUTATOR_NATIVE,      /* in a native region, or waiting to leave one or for its turn */
    LULL_MUTATOR_INTERRUPTED, /* by the world's signal */
    LULL_MUTATOR_REQUESTING,  /* the requester itself */
    LULL_MUTATOR_LATE         /* still running at the deadline: it has no registers or stack */
} lull_mutator_state;

/* Where a mutator is. It is valid until the callback returns. Fields may be appended. */
typedef struct lull_mutator_view {
    lull_mutator *mutator;
    void *data;
    int thread; /* as gettid() gives it */
    lull_mutator_state state;
    /* The instruction that it was interrupted at, or that its call to lull returns to; or NULL. */
    const void *address;
    const void *stack_pointer;
    /* The part of its stack range that is in use, with any red zone; empty if it is elsewhere. */
    const void *stack_low;
    const void *stack_high;
    /* The general registers, by DWARF number. Those that a call need not preserve may be 0. */
    const uintptr_t *registers;
    size_t register_count;
    /* The vector registers, in no promised order. Compilers keep pointers there too. */
    const uintptr_t *vector_words;
    size_t vector_word_count;
    void *context; /* the ucontext_t that its signal handler will return to, or NULL */
} lull_mutator_view;

typedef void (*lull_visit_fn)(const lull_mutator_view *view, void *arg);

typedef struct lull_world_options {
    size_t size;
    /* Interrupts threads that do not poll. 0 for none: the world is cooperative only. */
    int signal;
    /*
     * How long each stop lets threads poll before it signals them. The default is until none has
     * stopped for 200 us, and no time for a thread that has not polled since its last signal.
     * It never takes more than half the time to the deadline.
     */
    uint64_t grace_ns;
    /*
     * Whether a thread may stop where it was interrupted; if not, it runs on and is tried again.
     * Called on that thread, in a signal handler. By default every place is safe.
     */
    bool (*is_safe)(const lull_mutator_view *view, void *arg);
    /* Called on the requester for each thread that missed a deadline, once the rest are resumed. */
    lull_visit_fn on_late;
    void *arg; /* for both */
} lull_world_options;

typedef struct lull_mutator_options {
    size_t size;
    void *data;
    /* The stack that the thread is running on. The default is the one that it started with. */
    const void *stack_low;
    const void *stack_high;
} lull_mutator_options;

/*
 * Installs a handler if the options name a signal. Returns -EINVAL for a signal that cannot serve,
 * or a bad LULL_* variable. Any thread; callbacks may.
 */
LULL_API int lull_world_create(const lull_world_options *options, lull_world **out);

/*
 * Returns -EBUSY, and leaves the world as it is, while a thread is attached or a stop is in force,
 * and -ECHILD if it was inherited through fork. No other call on it may be in progress. NULL is
 * ignored. Any thread; callbacks may.
 */
LULL_API int lull_world_destroy(lull_world *world);

/*
 * Makes the calling thread a mutator, after waiting for another thread's stop to end. Returns
 * -EEXIST if it is one already. Any thread; an engine's callbacks may.
 */
LULL_API int lull_mutator_attach(lull_world *world, const lull_mutator_options *options,
                                 lull_mutator **out);

/* Leaves any regions first. A thread that exits is detached without this. NULL is ignored. */
LULL_API void lull_mutator_detach(lull_mutator *self);

/* The calling thread's mutator in that world, or NULL. Any thread, callback or signal handler. */
LULL_API lull_mutator *lull_mutator_current(const lull_world *world);

/* Any thread, callback or signal handler. */
LULL_API void *lull_mutator_data(const lull_mutator *mutator);

LULL_API void lull_mutator_set_data(lull_mutator *self, void *data);

/*
 * Names the stack that the thread is about to switch to, or with two NULLs the one that it was
 * attached with. A thread is never interrupted while it runs outside its range. Returns -EINVAL
 * unless `low` is below `high`.
 */
LULL_API int lull_mutator_set_stack(lull_mutator *self, const void *low, const void *high);

/* The slow path of a poll, for generated code. It keeps errno, and may be called at any time. */
LULL_API void lull_safepoint_slow(lull_mutator *self);

/* A poll: waits here if a stop wants the thread. liblull also exports a function of this name. */
static inline void lull_safepoint(lull_mutator *self)
{
#ifdef __cplusplus
    const uint32_t *word = reinterpret_cast<const uint32_t *>(self);
#else
    const uint32_t *word = (const uint32_t *)(const void *)self;
#endif
    if (__builtin_expect(__atomic_load_n(word, __ATOMIC_RELAXED) != 0, 0)) {
        lull_safepoint_slow(self);
    }
}

/*
 * In a native region a thread counts as stopped and is never signalled, so it must leave alone
 * whatever a stop protects. Regions nest, and leaving the outermost waits while the world is
 * stopped. Visitors see the registers as they were on entering it, so the function that enters
 * must not return before it leaves. Both keep errno. Leaving no region does nothing.
 */
LULL_API void lull_native_enter(lull_mutator *self);
LULL_API void lull_native_leave(lull_mutator *self);

/*
 * Returns run(arg), called in a native region. The caller's frame stands still meanwhile, so the
 * compiler cannot move a pointer out of a conservative collector's sight.
 */
LULL_API void *lull_native_call(lull_mutator *self, void *(*run)(void *arg), void *arg);

/*
 * In a no-interrupt region a signal does not stop the thread, though a poll or a native region
 * does. Regions nest. A signal that came meanwhile takes effect on leaving the outermost, if
 * `is_safe` agrees. Both keep errno. Leaving no region does nothing.
 */
LULL_API void lull_no_interrupt_enter(lull_mutator *self);
LULL_API void lull_no_interrupt_leave(lull_mutator *self);

/*
 * Returns 0 once every mutator but the caller is stopped. Requesters take turns, and an attached
 * one counts as stopped while it waits for its turn, so it cannot return during another's stop.
 *
 * At the deadline it resumes everyone and returns -ETIMEDOUT; lull_last_error() and `on_late` say
 * which threads were late. Returns -EDEADLK if the thread has its turn already, and -ECHILD for a
 * world that was inherited through fork. Any thread; an engine's callbacks only with a deadline
 * of 0.
 */
LULL_API int lull_world_stop(lull_world *world, uint64_t deadline);

/*
 * Calls visit() for each mutator, an attached requester too, and returns how many there are, or
 * -EINVAL if the world is not stopped. For the requester, and threads that work for it.
 */
LULL_API int lull_world_visit(lull_world *world, lull_visit_fn visit, void *arg);

/* Ends the stop, if there is one. For the requester, or one thread that it has handed over to. */
LULL_API void lull_world_resume(lull_world *world);

/*
 * The same, after the `size` bytes of code at `code` were changed: no mutator runs the old
 * instructions again. For further ranges, call __builtin___clear_cache() on each first.
 */
LULL_API void lull_world_resume_patched(lull_world *world, const void *code, size_t size);

/*
 * Stops one mutator alone, calls visit() for it on the calling thread, and resumes it. It takes a
 * turn and fails as lull_world_stop() does, or with -ESRCH if the mutator has detached. A detached
 * mutator's handle is safe to pass while its world lasts, but a later attach may reuse it.
 */
LULL_API int lull_mutator_handshake(lull_mutator *mutator, lull_visit_fn visit, void *arg,
                                    uint64_t deadline);

typedef enum lull_world_counter {
    LULL_WORLD_STOPS,      /* that succeeded; the times below are of these */
    LULL_WORLD_HANDSHAKES, /* that succeeded */
    LULL_WORLD_TIMEOUTS,   /* stops and handshakes that passed their deadlines */
    LULL_WORLD_SIGNALS,    /* sent */
    LULL_WORLD_STOP_NS,    /* from the requester's turn until all had stopped */
    LULL_WORLD_STOPPED_NS, /* from then until the call to resume */
    LULL_WORLD_RESUME_NS,  /* from then until the last thread that had waited ran again */
    LULL_WORLD_LONGEST_STOP_NS,
    LULL_WORLD_LONGEST_STOPPED_NS,
    LULL_WORLD_LONGEST_RESUME_NS
} lull_world_counter;

/* It never falls. 0 for an unknown counter. Any thread, callback or signal handler. */
LULL_API uint64_t lull_world_counter_read(const lull_world *world, lull_world_counter counter);

/* A name such as "stop_ns", or NULL past the last counter. Any thread; callbacks may. */
LULL_API const char *lull_world_counter_name(lull_world_counter counter);

#ifdef __cplusplus
}
#endif
#endif
