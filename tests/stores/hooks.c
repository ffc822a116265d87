/*
 * The calls that gcc and clang put in code built with -fsanitize=thread, with the ledger behind
 * them in place of ThreadSanitizer. An atomic hook replaces the operation, so it also performs it.
 * A call that is missing here fails the link, so no kind of access goes uncounted.
 */
#include "ledger.h"

#include <stdbool.h>

#define ORDER __ATOMIC_SEQ_CST

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-non-const-parameter): types as arguments */

#define HOOK(type, signature)                                                                      \
    type signature;                                                                                \
    type signature

#define PLAIN(name, size, access)                                                                  \
    HOOK(void, __tsan_##name##size(const void *address))                                           \
    {                                                                                              \
        ledger_enter(address, size, access);                                                       \
    }

#define PLAIN_OF_SIZE(size)                                                                        \
    PLAIN(read, size, LEDGER_LOAD)                                                                 \
    PLAIN(write, size, LEDGER_STORE)                                                               \
    PLAIN(unaligned_read, size, LEDGER_LOAD)                                                       \
    PLAIN(unaligned_write, size, LEDGER_STORE)

PLAIN_OF_SIZE(1)
PLAIN_OF_SIZE(2)
PLAIN_OF_SIZE(4)
PLAIN_OF_SIZE(8)
PLAIN_OF_SIZE(16)

#define UPDATE(bits, name, builtin)                                                                \
    HOOK(uint##bits##_t,                                                                           \
         __tsan_atomic##bits##_##name(uint##bits##_t *word, uint##bits##_t value, int order))      \
    {                                                                                              \
        (void)order;                                                                               \
        ledger_enter(word, sizeof *word, LEDGER_ATOMIC);                                           \
        return builtin(word, value, ORDER);                                                        \
    }

#define COMPARE(bits, name)                                                                        \
    HOOK(int, __tsan_atomic##bits##_compare_exchange_##name(                                       \
                  uint##bits##_t *word, uint##bits##_t *expected, uint##bits##_t value, int order, \
                  int other))                                                                      \
    {                                                                                              \
        (void)order;                                                                               \
        (void)other;                                                                               \
        ledger_enter(word, sizeof *word, LEDGER_ATOMIC);                                           \
        return __atomic_compare_exchange_n(word, expected, value, false, ORDER, ORDER);            \
    }

#define ATOMICS_OF_SIZE(bits)                                                                      \
    HOOK(uint##bits##_t, __tsan_atomic##bits##_load(const uint##bits##_t *word, int order))        \
    {                                                                                              \
        (void)order;                                                                               \
        ledger_enter(word, sizeof *word, LEDGER_LOAD);                                             \
        return __atomic_load_n(word, ORDER);                                                       \
    }                                                                                              \
    HOOK(void, __tsan_atomic##bits##_store(uint##bits##_t *word, uint##bits##_t value, int order)) \
    {                                                                                              \
        (void)order;                                                                               \
        ledger_enter(word, sizeof *word, LEDGER_STORE);                                            \
        __atomic_store_n(word, value, ORDER);                                                      \
    }                                                                                              \
    UPDATE(bits, exchange, __atomic_exchange_n)                                                    \
    UPDATE(bits, fetch_add, __atomic_fetch_add)                                                    \
    UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                    \
    UPDATE(bits, fetch_and, __atomic_fetch_and)                                                    \
    UPDATE(bits, fetch_or, __atomic_fetch_or)                                                      \
    UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                                    \
    COMPARE(bits, strong)                                                                          \
    COMPARE(bits, weak)                                                                            \
    HOOK(uint##bits##_t,                                                                           \
         __tsan_atomic##bits##_compare_exchange_val(uint##bits##_t *word, uint##bits##_t expected, \
                                                    uint##bits##_t value, int order, int other))   \
    {                                                                                              \
        __tsan_atomic##bits##_compare_exchange_strong(word, &expected, value, order, other);       \
        return expected;                                                                           \
    }

ATOMICS_OF_SIZE(8)
ATOMICS_OF_SIZE(16)
ATOMICS_OF_SIZE(32)
ATOMICS_OF_SIZE(64)

#define FENCE(name)                                                                                \
    HOOK(void, __tsan_atomic_##name##_fence(int order))                                            \
    {                                                                                              \
        (void)order;                                                                               \
        __atomic_##name##_fence(ORDER);                                                            \
    }

FENCE(thread)
FENCE(signal)

/* Calls to libc reach these through the linker's --wrap; newer clang calls the __tsan_ names. */
#define BULK(name, from_type, enter_load)                                                          \
    void *__real_##name(void *to, from_type from, size_t size);                                    \
    HOOK(void *, __wrap_##name(void *to, from_type from, size_t size))                             \
    {                                                                                              \
        enter_load;                                                                                \
        ledger_enter(to, size, LEDGER_STORE);                                                      \
        return __real_##name(to, from, size);                                                      \
    }                                                                                              \
    void *__tsan_##name(void *to, from_type from, size_t size)                                     \
        __attribute__((alias("__wrap_" #name)));

BULK(memcpy, const void *, ledger_enter(from, size, LEDGER_LOAD))
BULK(memmove, const void *, ledger_enter(from, size, LEDGER_LOAD))
BULK(memset, int, (void)0)

/* NOLINTEND(bugprone-macro-parentheses, readability-non-const-parameter) */

HOOK(void, __tsan_read_range(const void *address, size_t size))
{
    ledger_enter(address, size, LEDGER_LOAD);
}

HOOK(void, __tsan_write_range(const void *address, size_t size))
{
    ledger_enter(address, size, LEDGER_STORE);
}

HOOK(void, __tsan_init(void))
{
}

/* These touch no memory. The last two are the library's own hints to ThreadSanitizer. */
#define IGNORED(name)                                                                              \
    HOOK(void, __tsan_##name(const void *address))                                                 \
    {                                                                                              \
        (void)address;                                                                             \
    }

IGNORED(func_entry)
IGNORED(acquire)
IGNORED(release)

HOOK(void, __tsan_func_exit(void))
{
}
