/* Queries whether the CPU has a usable cycle counter. */
#include "sys/cpu.h"

#if defined(LULL_CPU_X86)
#include <cpuid.h>
#include <sys/prctl.h>

const char *lull_cpu_counter_name(void)
{
    int access = PR_TSC_ENABLE;
    (void)prctl(PR_GET_TSC, &access);
    return access == PR_TSC_ENABLE ? "tsc" : NULL;
}

bool lull_cpu_counter_is_invariant(void)
{
    const unsigned power_leaf = 0x80000007;
    const unsigned invariant_tsc = 1U << 8;
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    return __get_cpuid(power_leaf, &eax, &ebx, &ecx, &edx) && (edx & invariant_tsc) != 0;
}
#else
const char *lull_cpu_counter_name(void)
{
#if defined(LULL_CPU_ARM)
    return "cntvct";
#else
    return NULL;
#endif
}

/* The Arm architecture requires a constant rate. The portable build has no counter. */
bool lull_cpu_counter_is_invariant(void)
{
    return true;
}
#endif
