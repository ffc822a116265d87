/*
 * Usage: restricted mdwe|seccomp COMMAND...
 *
 * Runs the command with memory that may not be both writable and executable, as systemd's
 * MemoryDenyWriteExecute does. It exits with 77 if the kernel lacks that mechanism.
 */
#include "common.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These came with Linux 6.3, and older headers lack them. */
enum {
    SET_MDWE = 65,
    MDWE_REFUSE_EXEC_GAIN = 1
};

/* This refuses later than MDWE does: lull can make its stubs, but cannot write the jumps. */
static int install_filter(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PROT_WRITE | PROT_EXEC),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROT_WRITE | PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = COUNT(steps), .filter = steps};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0, "PR_SET_NO_NEW_PRIVS");
    return prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    require(argc > 2, "usage");
    int result = strcmp(argv[1], "mdwe") == 0
                     ? prctl(SET_MDWE, (long)MDWE_REFUSE_EXEC_GAIN, 0L, 0L, 0L)
                     : install_filter();
    if (result != 0) {
        return 77;
    }
    execvp(argv[2], argv + 2);
    fail("exec");
}
