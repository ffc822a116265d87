/* What differs between CPUs. Defining LULL_PORTABLE selects the plain C fallback on any of them. */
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

/* Atomic accesses that order nothing. */
#define LULL_GET(object) atomic_load_explicit(object, memory_order_relaxed)
#define LULL_SET(object, value) atomic_store_explicit(object, value, memory_order_relaxed)

/* One turn of a spin loop. */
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

/* Orders all earlier accesses before all later ones, a store before a load included. */
static inline void lull_fence(void)
{
#if defined(LULL_CPU_X86)
    /* As strong as mfence for ordinary memory, and several times cheaper. */
    __asm__ volatile("lock addl $0, -4(%%rsp)" ::: "memory", "cc");
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* Starts to fetch a line that the caller is going to write. */
static inline void lull_prefetch_to_write(const void *address)
{
#if defined(LULL_CPU_X86)
    /* The builtin gives a read prefetch unless the build targets newer CPUs. */
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* The CPU's own counter. Call these two only if lull_cpu_counter_name() is not NULL. */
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

/* Reads it after every earlier load, and before any later store shows. */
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

/* "tsc", "cntvct", or NULL if this process has no counter that it can read. */
const char *lull_cpu_counter_name(void);

/* Whether the CPU and the kernel vouch for the counter; `reason` says why. Async-signal-safe. */
bool lull_cpu_counter_is_sound(const char **reason);

#endif
