#include "sys/cpu.h"

#include "sys/file.h"

#include <string.h>

#if defined(LULL_CPU_X86)
#include <cpuid.h>
#include <sys/prctl.h>

const char *lull_cpu_counter_name(void)
{
    int access = PR_TSC_ENABLE;
    (void)prctl(PR_GET_TSC, &access);
    return access == PR_TSC_ENABLE ? "tsc" : NULL;
}

static bool rate_is_constant(void)
{
    const unsigned power_leaf = 0x80000007;
    const unsigned invariant_tsc = 1U << 8;
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    return __get_cpuid(power_leaf, &eax, &ebx, &ecx, &edx) && (edx & invariant_tsc) != 0;
}

static const char kernel_name[] = "tsc\n";
#else
const char *lull_cpu_counter_name(void)
{
#if defined(LULL_CPU_ARM)
    return "cntvct";
#else
    return NULL;
#endif
}

/* Arm's architecture requires it. */
static bool rate_is_constant(void)
{
    return true;
}

static const char kernel_name[] = "arch_sys_counter\n";
#endif

bool lull_cpu_counter_is_sound(const char **reason)
{
    static const char path[] = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    char current[64];
    if (lull_cpu_counter_name() == NULL) {
        *reason = "the CPU has no counter that lull can read";
    } else if (lull_file_read(path, current, sizeof current) < 0) {
        *reason = "the kernel's clocksource cannot be read";
    } else if (strcmp(current, kernel_name) != 0) {
        /* The kernel has compared the counters of all CPUs, which their feature bits have not. */
        *reason = "the kernel keeps time with a clocksource other than the CPU's counter";
    } else if (!rate_is_constant()) {
        *reason = "the CPU does not promise that its counter has a constant rate";
    } else {
        *reason = "the CPU's counter has a constant rate, and the kernel keeps time with it";
        return true;
    }
    return false;
}
