/*
 * The hooks that -fsanitize=thread calls before each non-atomic access. They pass the access to the
 * simulated machine. ThreadSanitizer itself is not linked.
 */
#include "machine.h"

#define CALLER __builtin_return_address(0)

/* Scalars that overlap start at the same byte or 4 apart; checking every byte is twice as slow. */
#define ACCESS(name, size, write)                                                                  \
    void name(void *address);                                                                      \
    void name(void *address)                                                                       \
    {                                                                                              \
        machine_access(address, size, 4, write, CALLER);                                           \
    }

#define ACCESSES(size)                                                                             \
    ACCESS(__tsan_read##size, size, false)                                                         \
    ACCESS(__tsan_write##size, size, true)                                                         \
    ACCESS(__tsan_unaligned_read##size, size, false)                                               \
    ACCESS(__tsan_unaligned_write##size, size, true)

ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)

void __tsan_init(void);
void __tsan_func_entry(void *caller);
void __tsan_func_exit(void);
void __tsan_read_range(void *address, size_t size);
void __tsan_write_range(void *address, size_t size);
void *__real_memcpy(void *to, const void *from, size_t size);
void *__wrap_memcpy(void *to, const void *from, size_t size);
void *__tsan_memcpy(void *to, const void *from, size_t size);
void *__tsan_memset(void *to, int byte, size_t size);
uint32_t __tsan_atomic32_load(const volatile uint32_t *address, int order);

void __tsan_init(void)
{
}

void __tsan_func_entry(void *caller)
{
    (void)caller;
}

void __tsan_func_exit(void)
{
}

void __tsan_read_range(void *address, size_t size)
{
    machine_access(address, size, 1, false, CALLER);
}

void __tsan_write_range(void *address, size_t size)
{
    machine_access(address, size, 1, true, CALLER);
}

/* lull_safepoint() is in a public header, and so uses the compiler's builtin. */
uint32_t __tsan_atomic32_load(const volatile uint32_t *address, int order)
{
    MACHINE_ASSERT(order == __ATOMIC_RELAXED);
    struct machine_atomic object = {address, sizeof *address, MACHINE_SITE("a builtin's object")};
    return (uint32_t)machine_load(object, MACHINE_RELAXED);
}

void *__wrap_memcpy(void *to, const void *from, size_t size)
{
    machine_access(from, size, 1, false, CALLER);
    machine_access(to, size, 1, true, CALLER);
    return __real_memcpy(to, from, size);
}

/* Newer clangs call these two in place of libc's. The sources use memset only on fresh memory. */
void *__tsan_memcpy(void *to, const void *from, size_t size)
{
    return __wrap_memcpy(to, from, size);
}

void *__tsan_memset(void *to, int byte, size_t size)
{
    return __builtin_memset(to, byte, size);
}
