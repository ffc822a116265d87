/* Replaces the compiler's header, and passes each atomic operation to the simulated machine. */
#ifndef LULL_TESTS_STDATOMIC_H
#define LULL_TESTS_STDATOMIC_H

#include "machine.h"
#include "mutant.h"

typedef _Atomic bool atomic_bool;
typedef _Atomic int atomic_int;
typedef _Atomic unsigned atomic_uint;
typedef _Atomic size_t atomic_size_t;
typedef enum machine_order memory_order;

#define memory_order_relaxed MACHINE_RELAXED
#define memory_order_acquire MACHINE_ACQUIRE
#define memory_order_release MACHINE_RELEASE
#define memory_order_acq_rel MACHINE_ACQ_REL
#define memory_order_seq_cst MACHINE_SEQ_CST

/* The comma drops _Atomic from the type. */
#define SHIM_TYPE(object) __typeof__((void)0, *(object))
#define SHIM_IN(object, value) ((uint64_t)(SHIM_TYPE(object))(value))
#define SHIM_OUT(object, call)                                                                     \
    __extension__({                                                                                \
        uint64_t bits_ = call;                                                                     \
        (SHIM_TYPE(object)) bits_; /* NOLINT(performance-no-int-to-ptr) */                         \
    })
/* NOLINTNEXTLINE(bugprone-sizeof-expression) */
#define SHIM_AT(object) ((struct machine_atomic){object, sizeof *(object), MACHINE_SITE(#object)})
#define SHIM_ORDER(object, order) (mutant_breaks(__func__, #object) ? MACHINE_RELAXED : (order))
#define SHIM_MODIFY(object, change, operand, order)                                                \
    SHIM_OUT(object, machine_modify(SHIM_AT(object), change, operand, SHIM_ORDER(object, order)))
#define SHIM_COMPARE(object, expected, value, weak, success, failure)                              \
    machine_compare_exchange(SHIM_AT(object), (void *)(expected), SHIM_IN(object, value), weak,    \
                             SHIM_ORDER(object, success), SHIM_ORDER(object, failure))

#define atomic_init(object, value) machine_init(SHIM_AT(object), SHIM_IN(object, value))
#define atomic_load_explicit(object, order)                                                        \
    SHIM_OUT(object, machine_load(SHIM_AT(object), SHIM_ORDER(object, order)))
#define atomic_store_explicit(object, value, order)                                                \
    machine_store(SHIM_AT(object), SHIM_IN(object, value), SHIM_ORDER(object, order))
#define atomic_exchange_explicit(object, value, order)                                             \
    SHIM_MODIFY(object, MACHINE_EXCHANGE, SHIM_IN(object, value), order)
#define atomic_fetch_add_explicit(object, value, order)                                            \
    SHIM_MODIFY(object, MACHINE_ADD, SHIM_IN(object, value), order)
#define atomic_fetch_sub_explicit(object, value, order)                                            \
    SHIM_MODIFY(object, MACHINE_ADD, 0 - SHIM_IN(object, value), order)
#define atomic_fetch_and_explicit(object, value, order)                                            \
    SHIM_MODIFY(object, MACHINE_AND, SHIM_IN(object, value), order)
#define atomic_fetch_or_explicit(object, value, order)                                             \
    SHIM_MODIFY(object, MACHINE_OR, SHIM_IN(object, value), order)
#define atomic_compare_exchange_strong_explicit(object, expected, value, success, failure)         \
    SHIM_COMPARE(object, expected, value, false, success, failure)
#define atomic_compare_exchange_weak_explicit(object, expected, value, success, failure)           \
    SHIM_COMPARE(object, expected, value, true, success, failure)

#define atomic_load(object) atomic_load_explicit(object, MACHINE_SEQ_CST)
#define atomic_store(object, value) atomic_store_explicit(object, value, MACHINE_SEQ_CST)
#define atomic_exchange(object, value) atomic_exchange_explicit(object, value, MACHINE_SEQ_CST)
#define atomic_fetch_add(object, value) atomic_fetch_add_explicit(object, value, MACHINE_SEQ_CST)
#define atomic_fetch_sub(object, value) atomic_fetch_sub_explicit(object, value, MACHINE_SEQ_CST)
#define atomic_fetch_and(object, value) atomic_fetch_and_explicit(object, value, MACHINE_SEQ_CST)
#define atomic_fetch_or(object, value) atomic_fetch_or_explicit(object, value, MACHINE_SEQ_CST)
#define atomic_compare_exchange_strong(object, expected, value)                                    \
    SHIM_COMPARE(object, expected, value, false, MACHINE_SEQ_CST, MACHINE_SEQ_CST)
#define atomic_compare_exchange_weak(object, expected, value)                                      \
    SHIM_COMPARE(object, expected, value, true, MACHINE_SEQ_CST, MACHINE_SEQ_CST)

#define atomic_thread_fence(order) machine_fence(order, MACHINE_SITE("fence"))

/* Each operation above is a call, so the compiler has nothing to reorder. */
#define atomic_signal_fence(order) ((void)(order))

#endif
