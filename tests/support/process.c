/* Child processes, and the memory that they share with the test. */
#include "support/support.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* With cmocka's handlers, a child that crashed would go on to run the remaining tests. */
static void reset_fault_handlers(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    for (size_t index = 0; index < TEST_COUNT(faults); index++) {
        CHECK(signal(faults[index], SIG_DFL) != SIG_ERR);
    }
}

pid_t test_fork(void (*run)(void *arg), void *arg)
{
    CHECK(fflush(NULL) == 0);
    pid_t parent = getpid();
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent);
        reset_fault_handlers();
        run(arg);
        _exit(0);
    }
    return child;
}

void test_reap(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0) {
        CHECK(errno == EINTR);
    }
    if (WIFSIGNALED(status)) {
        (void)fprintf(stderr, "a child was killed by signal %d\n", WTERMSIG(status));
    }
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

void test_in_child(void (*run)(void *arg), void *arg)
{
    test_reap(test_fork(run, arg));
}

void *test_shared_create(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void test_shared_destroy(void *memory, size_t size)
{
    CHECK(munmap(memory, size) == 0);
}
