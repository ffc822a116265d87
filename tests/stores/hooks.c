/*
 * Implements the calls that gcc and clang put in code built with -fsanitize=thread, and records
 * each access in the table. The hook of an atomic operation replaces that operation, so it also
 * performs it. If a call were missing here the link would fail, so no kind of access can go
 * uncounted.
 */
#include "access_table.h"

#include <stdbool.h>

#define ORDER __ATOMIC_SEQ_CST

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-non-const-parameter): types as arguments */

#define HOOK(type, signature)                                                                      \
    type signature;                                                                                \
    type signature

#define NON_ATOMIC(name, size, access)                                                             \
    HOOK(void, __tsan_##name##size(const void *address))                                           \
    {                                                                                              \
        access_table_record(address, size, access);                                                \
    }

#define NON_ATOMIC_OF_SIZE(size)                                                                   \
    NON_ATOMIC(read, size, ACCESS_LOAD)                                                            \
    NON_ATOMIC(write, size, ACCESS_STORE)                                                          \
    NON_ATOMIC(unaligned_read, size, ACCESS_LOAD)                                                  \
    NON_ATOMIC(unaligned_write, size, ACCESS_STORE)

NON_ATOMIC_OF_SIZE(1)
NON_ATOMIC_OF_SIZE(2)
NON_ATOMIC_OF_SIZE(4)
NON_ATOMIC_OF_SIZE(8)
NON_ATOMIC_OF_SIZE(16)

#define UPDATE(bits, name, builtin)                                                                \
    HOOK(uint##bits##_t,                                                                           \
         __tsan_atomic##bits##_##name(uint##bits##_t *word, uint##bits##_t value, int order))      \
    {                                                                                              \
        (void)order;                                                                               \
        access_table_record(word, sizeof *word, ACCESS_ATOMIC);                                    \
        return builtin(word, value, ORDER);                                                        \
    }

#define COMPARE(bits, name)                                                                        \
    HOOK(int, __tsan_atomic##bits##_compare_exchange_##name(                                       \
                  uint##bits##_t *word, uint##bits##_t *expected, uint##bits##_t value, int order, \
                  int other))                                                                      \
    {                                                                                              \
        (void)order;                                                                               \
        (void)other;                                                                               \
        access_table_record(word, sizeof *word, ACCESS_ATOMIC);                                    \
        return __atomic_compare_exchange_n(word, expected, value, false, ORDER, ORDER);            \
    }

#define ATOMICS_OF_SIZE(bits)                                                                      \
    HOOK(uint##bits##_t, __tsan_atomic##bits##_load(const uint##bits##_t *word, int order))        \
    {                                                                                              \
        (void)order;                                                                               \
        access_table_record(word, sizeof *word, ACCESS_LOAD);                                      \
        return __atomic_load_n(word, ORDER);                                                       \
    }                                                                                              \
    HOOK(void, __tsan_atomic##bits##_store(uint##bits##_t *word, uint##bits##_t value, int order)) \
    {                                                                                              \
        (void)order;                                                                               \
        access_table_record(word, sizeof *word, ACCESS_STORE);                                     \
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
#define BULK(name, from_type, record_load)                                                         \
    void *__real_##name(void *to, from_type from, size_t size);                                    \
    HOOK(void *, __wrap_##name(void *to, from_type from, size_t size))                             \
    {                                                                                              \
        record_load;                                                                               \
        access_table_record(to, size, ACCESS_STORE);                                               \
        return __real_##name(to, from, size);                                                      \
    }                                                                                              \
    void *__tsan_##name(void *to, from_type from, size_t size)                                     \
        __attribute__((alias("__wrap_" #name)));

BULK(memcpy, const void *, access_table_record(from, size, ACCESS_LOAD))
BULK(memmove, const void *, access_table_record(from, size, ACCESS_LOAD))
BULK(memset, int, (void)0)

/* NOLINTEND(bugprone-macro-parentheses, readability-non-const-parameter) */

HOOK(void, __tsan_read_range(const void *address, size_t size))
{
    access_table_record(address, size, ACCESS_LOAD);
}

HOOK(void, __tsan_write_range(const void *address, size_t size))
{
    access_table_record(address, size, ACCESS_STORE);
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
