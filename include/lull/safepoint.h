/*
 * Stopping the world, for garbage collectors, virtual machines, profilers and live patching.
 *
 * A thread that attaches to a world is a mutator. A requester, which may be attached or not, stops
 * all the mutators, inspects their registers and stacks, and resumes them. A mutator counts as
 * stopped at a poll, inside a native region, or where the world's signal has interrupted it.
 * Waiting in one of lull's calls is none of these, so put a long wait inside a native region, or
 * give the world LULL_WORLD_SLEEP_IS_NATIVE.
 *
 * A thread may attach to any number of worlds, and their requesters need not know of each other.
 * While one world keeps the thread stopped, it also counts as stopped in each other world whose
 * signal could have stopped it there. A stop of any other world waits until the first has ended.
 *
 * A function whose first parameter is `self` may be called only by that mutator's own thread. An
 * engine's callback on that thread may call it, but a signal handler or one of this header's
 * callbacks may not. Those must not leave by longjmp or an exception. Stopping, visiting and
 * resuming allocate nothing, and take no lock that a stopped thread could hold.
 */
#ifndef LULL_SAFEPOINT_H
#define LULL_SAFEPOINT_H

#include <lull/clock.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_world lull_world;

/*
 * A mutator's first 32 bits are the safepoint word, which is 0 unless the thread must take the slow
 * path of a poll.
 */
typedef struct lull_mutator lull_mutator;

typedef enum lull_mutator_state {
    LULL_MUTATOR_POLLED, /* stopped at a poll */
    /*
     * In a native region, or waiting to leave one or to become a requester. With
     * LULL_WORLD_SLEEP_IS_NATIVE, also asleep in one of lull's calls.
     */
    LULL_MUTATOR_NATIVE,
    /* Stopped by the world's signal, or by another world at a place that the signal allows. */
    LULL_MUTATOR_INTERRUPTED,
    LULL_MUTATOR_REQUESTING, /* the requester itself */
    /* Still running at the deadline, so its view has no registers or stack. */
    LULL_MUTATOR_LATE
} lull_mutator_state;

/*
 * A description of where a mutator is. It is valid until the callback returns. Later releases may
 * append fields.
 */
typedef struct lull_mutator_view {
    lull_mutator *mutator;
    void *data;
    int thread; /* the thread's id, as gettid() returns it */
    lull_mutator_state state;
    /*
     * The instruction at which the thread was interrupted, or to which its call to lull returns. It
     * may be NULL.
     */
    const void *address;
    const void *stack_pointer;
    /*
     * The part of the thread's stack range that is in use, including any red zone. It is empty if
     * the thread is running outside that range.
     */
    const void *stack_low;
    const void *stack_high;
    /* The general registers, by DWARF number. Those that a call need not preserve may be 0. */
    const uintptr_t *registers;
    size_t register_count;
    /* The vector registers, in no promised order. Compilers keep pointers there too. */
    const uintptr_t *vector_words;
    size_t vector_word_count;
    void *context; /* the ucontext_t that its signal handler will return to, or NULL */
    /* How many bytes below `stack_pointer` may be in use. `stack_low` already allows for them. */
    size_t red_zone;
    bool is_asleep;    /* it is asleep in one of lull's waits; this is set for a late thread too */
    bool is_suspended; /* see lull_mutator_suspend() */
} lull_mutator_view;

typedef void (*lull_visit_fn)(const lull_mutator_view *view, void *arg);

/*
 * A mutator that is asleep in any of lull's calls counts as stopped, as if in a native region, and
 * goes on with its wait only after the resume, even if its deadline passes. Every call that can
 * block is then a safepoint, lull_mutex_lock() included.
 */
#define LULL_WORLD_SLEEP_IS_NATIVE (1U << 0)

/*
 * The child of a fork can use the world. The thread that forked keeps its mutator, its regions and
 * a stop that it had made. All other threads count as detached, and their stops as ended.
 */
#define LULL_WORLD_SURVIVES_FORK (1U << 1)

/* The next three flags need a `signal`. With this one, a stop sends its signals at once. */
#define LULL_WORLD_NO_GRACE (1U << 2)

/*
 * The signal also stops a thread that is outside its stack range. The view's range is then empty,
 * and the visitor must find the stack from `stack_pointer` and `red_zone`.
 */
#define LULL_WORLD_ANY_STACK (1U << 3)

/*
 * A thread that this world has interrupted runs no other signal handler until the resume. By
 * default it takes the signals with which other runtimes suspend threads: SIGUSR1, SIGUSR2, SIGURG,
 * SIGPWR, SIGXCPU, SIGXFSZ and the real-time signals, apart from those that worlds use.
 */
#define LULL_WORLD_BLOCK_SIGNALS (1U << 4)

typedef struct lull_world_options {
    size_t size;
    /*
     * The signal that interrupts threads which do not poll. With 0, threads stop only
     * cooperatively.
     */
    int signal;
    /*
     * The grace period: how long each stop lets threads poll before it signals them. By default it
     * lasts until no thread has stopped for 200 us, and a thread that has not polled since its last
     * signal gets none. It never exceeds half of the time until the deadline.
     */
    uint64_t grace_ns;
    /*
     * Returns whether a thread may stop where it was interrupted. If not, the thread runs on and is
     * signalled again later. It is called on that thread, in a signal handler, and also when
     * another world stops the thread. By default a thread may stop anywhere.
     */
    bool (*is_safe)(const lull_mutator_view *view, void *arg);
    /*
     * It is called on the requester for each thread that missed a deadline, after the other threads
     * have been resumed.
     */
    lull_visit_fn on_late;
    void *arg;      /* passed to both callbacks */
    uint64_t flags; /* any of the LULL_WORLD_* flags above */
} lull_world_options;

typedef struct lull_mutator_options {
    size_t size;
    void *data;
    /* The stack that the thread is running on. The default is the one that it started with. */
    const void *stack_low;
    const void *stack_high;
} lull_mutator_options;

/*
 * Creates a world, and installs a handler if the options name a signal. Returns -EINVAL for an
 * unsuitable signal or flag, or a bad LULL_* variable. Any thread or callback may call it.
 */
LULL_API int lull_world_create(const lull_world_options *options, lull_world **out);

/*
 * Destroys a world. While a thread is attached or a stop is in force, it returns -EBUSY and changes
 * nothing. Returns -ECHILD if the world was inherited through fork and lacks
 * LULL_WORLD_SURVIVES_FORK. NULL is ignored. Any thread or callback may call it, provided that no
 * other call on the world is in progress.
 */
LULL_API int lull_world_destroy(lull_world *world);

/*
 * Makes the calling thread a mutator. If another thread has stopped the world, the call first waits
 * for the resume. Returns -EEXIST if the thread is already attached to this world. Any thread may
 * call it, also in an engine's callback.
 */
LULL_API int lull_mutator_attach(lull_world *world, const lull_mutator_options *options,
                                 lull_mutator **out);

/*
 * Detaches the calling thread, after leaving any regions that it is in. A thread that exits is
 * detached automatically; if the world has a signal, only after the first round of the thread's
 * pthread key destructors. NULL is ignored. Only the mutator's own thread may call it; an engine's
 * callback on that thread may.
 */
LULL_API void lull_mutator_detach(lull_mutator *self);

/*
 * Returns the calling thread's mutator in that world, or NULL. Any thread, callback or signal
 * handler may call it.
 */
LULL_API lull_mutator *lull_mutator_current(const lull_world *world);

/* Returns the mutator's `data`. Any thread, callback or signal handler may call it. */
LULL_API void *lull_mutator_data(const lull_mutator *mutator);

/*
 * Sets the `data` that visitors see. Only the mutator's own thread may call it; an engine's
 * callback on that thread may.
 */
LULL_API void lull_mutator_set_data(lull_mutator *self, void *data);

/*
 * Sets the stack range that the thread is about to switch to. Two NULLs restore the range that it
 * was attached with. Without LULL_WORLD_ANY_STACK, a signal never stops a thread while it runs
 * outside its range. Returns -EINVAL unless `low` is below `high`. Only the mutator's own thread
 * may call it; an engine's callback on that thread may.
 */
LULL_API int lull_mutator_set_stack(lull_mutator *self, const void *low, const void *high);

/*
 * The slow path of a poll, for generated code. It preserves errno, and may be called even when the
 * safepoint word is 0. Only the mutator's own thread may call it; an engine's callback on that
 * thread may.
 */
LULL_API void lull_safepoint_slow(lull_mutator *self);

/*
 * Polls for a stop: if a requester wants the thread stopped, it waits here until the resume.
 * liblull also exports a function of this name. Only the mutator's own thread may call it; an
 * engine's callback on that thread may.
 */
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
 * Enter and leave a native region. In a region the thread counts as stopped and is never signalled,
 * so it must not touch anything that a stop protects. Regions nest, and leaving the outermost one
 * waits while the world is stopped. Visitors see the registers as they were on entry, so the
 * function that enters a region must not return before it leaves.
 *
 * Both calls preserve errno, and leaving does nothing outside a region. Only the mutator's own
 * thread may call them; an engine's callback on that thread may.
 */
LULL_API void lull_native_enter(lull_mutator *self);
LULL_API void lull_native_leave(lull_mutator *self);

/*
 * Calls run(arg) in a native region, and returns its result. The caller's frame does not change
 * meanwhile, so the compiler cannot move a pointer to where a conservative collector would miss it.
 * Only the mutator's own thread may call it; an engine's callback on that thread may.
 */
LULL_API void *lull_native_call(lull_mutator *self, void *(*run)(void *arg), void *arg);

/*
 * Enter and leave a no-interrupt region. In such a region a signal does not stop the thread,
 * although a poll or a native region does. Regions nest. A signal that arrived meanwhile takes
 * effect on leaving the outermost one, if `is_safe` returns true there.
 *
 * Both calls preserve errno, and leaving does nothing outside a region. Only the mutator's own
 * thread may call them; an engine's callback on that thread may.
 */
LULL_API void lull_no_interrupt_enter(lull_mutator *self);
LULL_API void lull_no_interrupt_leave(lull_mutator *self);

/*
 * Stops the world, and returns 0 once every mutator but the caller is stopped. Requesters are
 * served one at a time. While a requester waits for another, it counts as stopped in every world
 * that it is attached to, so its call cannot return during a stop of any of those.
 *
 * At the deadline it resumes every thread and returns -ETIMEDOUT; lull_last_error() and `on_late`
 * report which threads were late. Returns -EDEADLK if the thread is already in a stop or handshake
 * of this world, and -ECHILD if the world was inherited through fork and lacks
 * LULL_WORLD_SURVIVES_FORK. Any thread may call it, but an engine's callback only with a deadline
 * of 0.
 */
LULL_API int lull_world_stop(lull_world *world, uint64_t deadline);

/*
 * Calls visit() for each mutator, including an attached requester. Returns the number of mutators,
 * or -EINVAL if the world is not stopped. The requester may call it, and so may threads that work
 * for the requester during its stop, also in an engine's callback.
 */
LULL_API int lull_world_visit(lull_world *world, lull_visit_fn visit, void *arg);

/*
 * Ends the stop, if there is one. Either the requester calls it, or one other thread to which the
 * requester has handed the stop over. An engine's callback on that thread may.
 */
LULL_API void lull_world_resume(lull_world *world);

/*
 * Ends the stop after the `size` bytes of code at `code` were changed, so that no mutator runs the
 * old instructions again. If further ranges were changed, call __builtin___clear_cache() on each of
 * them first. The threads that may call it are those of lull_world_resume().
 */
LULL_API void lull_world_resume_patched(lull_world *world, const void *code, size_t size);

/*
 * Stops one mutator only, calls visit() for it on the calling thread, and resumes it. It waits for
 * other requesters and fails as lull_world_stop() does, and the same threads may call it. Returns
 * -ESRCH if the mutator has detached. A detached mutator's handle is safe to pass while its world
 * exists, but a later attach may reuse it.
 */
LULL_API int lull_mutator_handshake(lull_mutator *mutator, lull_visit_fn visit, void *arg,
                                    uint64_t deadline);

/*
 * Stops one mutator, and keeps it stopped until lull_mutator_resume(). Stops and handshakes visit
 * it meanwhile without waking it. A thread in a native region runs on until it leaves the region.
 * So a thread that suspends itself blocks in this call, whatever the deadline, unless it is in one.
 *
 * Suspensions do not nest: the call returns -EALREADY for a suspended mutator. Otherwise it fails
 * as lull_mutator_handshake() does, and the same threads may call it. A requester may also call it
 * for another thread during its stop.
 */
LULL_API int lull_mutator_suspend(lull_mutator *mutator, uint64_t deadline);

/*
 * Ends a suspension. If the world is stopped, the thread runs again only after the world's resume.
 * The call never blocks. Returns -EINVAL if the mutator is not suspended, and -ECHILD as
 * lull_world_stop() does. Any thread or callback may call it.
 */
LULL_API int lull_mutator_resume(lull_mutator *mutator);

typedef enum lull_world_counter {
    LULL_WORLD_STOPS,      /* stops that succeeded; the times below are of these */
    LULL_WORLD_HANDSHAKES, /* handshakes that succeeded */
    LULL_WORLD_TIMEOUTS,   /* stops and handshakes that passed their deadlines */
    LULL_WORLD_SIGNALS,    /* signals that were sent */
    LULL_WORLD_STOP_NS,    /* from the start of a stop until all threads had stopped */
    LULL_WORLD_STOPPED_NS, /* from then until the call to resume */
    LULL_WORLD_RESUME_NS,  /* from that call until the last waiting thread ran again */
    LULL_WORLD_LONGEST_STOP_NS,
    LULL_WORLD_LONGEST_STOPPED_NS,
    LULL_WORLD_LONGEST_RESUME_NS
} lull_world_counter;

/*
 * Returns a counter's value, which never decreases, or 0 for an unknown counter. Any thread,
 * callback or signal handler may call it.
 */
LULL_API uint64_t lull_world_counter_read(const lull_world *world, lull_world_counter counter);

/*
 * Returns a counter's name, such as "stop_ns", or NULL past the last counter. Any thread or
 * callback may call it.
 */
LULL_API const char *lull_world_counter_name(lull_world_counter counter);

#ifdef __cplusplus
}
#endif
#endif
