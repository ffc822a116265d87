/* Instruction-cache maintenance for modified code, with membarrier's SYNC_CORE command. */
#include "sys/code.h"

#include "sys/cpu.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool try_membarrier(int command)
{
    int saved_errno = errno;
    bool done = syscall(SYS_membarrier, command, 0, 0) == 0;
    errno = saved_errno;
    return done;
}

void lull_code_register(void)
{
    try_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);
}

bool lull_code_publish(const void *code, size_t size)
{
    if (size != 0) {
        __builtin___clear_cache((char *)code, (char *)code + size);
    }
    return try_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
}

void lull_code_refetch(void)
{
#if defined(LULL_CPU_X86)
    /* cpuid is the only serialising instruction that user code can run on every x86-64. */
    unsigned leaf = 0;
    __asm__ volatile("cpuid" : "+a"(leaf) : : "rbx", "rcx", "rdx", "memory");
#elif defined(LULL_CPU_ARM)
    __asm__ volatile("isb" ::: "memory");
#else
    /* Portable C has no such instruction. A return from a system call is the closest thing. */
    syscall(SYS_gettid);
#endif
}
