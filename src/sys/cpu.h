/*
 * Cache lines, fences, spin hints and the cycle counter, for x86-64 and aarch64. Other CPUs get a
 * plain C fallback, which defining LULL_PORTABLE selects on any CPU.
 */
#ifndef LULL_SYS_CPU_H
#define LULL_SYS_CPU_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && !defined(LULL_PORTABLE)
#define LULL_CPU_X86 1
#elif defined(__aarch64__) && !defined(LULL_PORTABLE)
#define LULL_CPU_ARM 1
#endif

#define LULL_LINE_BYTES 64
#define LULL_OWN_LINE _Alignas(LULL_LINE_BYTES)
#define LULL_ASSERT_APART(type, first, second)                                                     \
    _Static_assert(offsetof(type, first) / LULL_LINE_BYTES !=                                      \
                       offsetof(type, second) / LULL_LINE_BYTES,                                   \
                   #first " and " #second " must not share a cache line")

#define LULL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LULL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LULL_INLINE static inline __attribute__((always_inline))
#define LULL_OUT_OF_LINE __attribute__((noinline))

/* Relaxed atomic loads and stores. */
#define LULL_GET(object) atomic_load_explicit(object, memory_order_relaxed)
#define LULL_SET(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

/* The pause for one iteration of a spin loop. */
static inline void lull_cpu_relax(void)
{
#if defined(LULL_CPU_X86)
    __builtin_ia32_pause();
#elif defined(LULL_CPU_ARM)
    /* `yield` does nothing on cores without SMT, whereas this stalls for a few nanoseconds. */
    __asm__ volatile("isb" ::: "memory");
#else
    atomic_signal_fence(memory_order_seq_cst);
#endif
}

/* A full fence: it orders all earlier accesses before all later ones, even a store and a load. */
static inline void lull_fence(void)
{
#if defined(LULL_CPU_X86)
    /* For ordinary memory this is as strong as mfence, and several times cheaper. */
    __asm__ volatile("lock addl $0, -4(%%rsp)" ::: "memory", "cc");
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* Prefetches a cache line that the caller is about to write. */
static inline void lull_prefetch_to_write(const void *address)
{
#if defined(LULL_CPU_X86)
    /* The builtin gives a read prefetch unless the build targets newer CPUs. */
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Reads the CPU's counter. Call this and the next only if lull_cpu_counter_name() is not NULL. */
static inline uint64_t lull_cpu_counter(void)
{
    uint64_t value = 0;
#if defined(LULL_CPU_X86)
    value = __builtin_ia32_rdtsc();
#elif defined(LULL_CPU_ARM)
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
#endif
    return value;
}

/* Reads the counter after every earlier load, and before any later store becomes visible. */
static inline uint64_t lull_cpu_counter_ordered(void)
{
#if defined(LULL_CPU_X86)
    __asm__ volatile("lfence" ::: "memory");
#elif defined(LULL_CPU_ARM)
    __asm__ volatile("isb" ::: "memory");
#endif
    uint64_t value = lull_cpu_counter();
#if defined(LULL_CPU_ARM)
    __asm__ volatile("isb" ::: "memory");
#endif
    return value;
}

/* Returns "tsc" or "cntvct", or NULL if this process cannot read a counter. */
const char *lull_cpu_counter_name(void);

/* Whether the CPU guarantees that its counter runs at a constant rate. Async-signal-safe. */
bool lull_cpu_counter_is_invariant(void);

/* The kernel's name for the clocksource that reads the counter. */
#if defined(LULL_CPU_X86)
#define LULL_CPU_CLOCKSOURCE "tsc"
#else
#define LULL_CPU_CLOCKSOURCE "arch_sys_counter"
#endif

/* Returns `bits` bits. Fibonacci hashing also spreads addresses that differ only in high bits. */
static inline size_t lull_hash_address(const void *address, unsigned bits)
{
    return (size_t)((uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

#endif
