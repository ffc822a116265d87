#include "run/ranks.h"

#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool set_up_rank(int rank)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", rank);
    if (setenv("LULL_RANK", text, 1) != 0)
        return false;
    if (rank == 0)
        return true;
    int empty = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return empty >= 0 && dup2(empty, STDIN_FILENO) >= 0;
}

static void wait_for_release(int start_pipe, pid_t supervisor)
{
    /* This ends the rank even if the launcher and the supervisor are killed at the same time. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char unused;
    if (read(start_pipe, &unused, 1) != 0 || getppid() != supervisor)
        _exit(CLI_STATUS_FAILED);
}

/* Returns only on failure, with an errno. */
static int run_program(int rank, const struct run_plan *plan, const struct run_signals *signals)
{
    if (set_up_rank(rank)) {
        sigaction(SIGCHLD, &signals->on_child, NULL);
        sigprocmask(SIG_SETMASK, &signals->mask, NULL);
        execv(plan->path, plan->argv);
    }
    return errno;
}

int ranks_create(struct ranks *ranks, const struct run_plan *plan,
                 const struct run_signals *signals)
{
    int start_pipe[2];
    ranks->exec_error = mmap(NULL, sizeof *ranks->exec_error, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ranks->exec_error == MAP_FAILED || pipe2(start_pipe, O_CLOEXEC) != 0)
        return cli_error(CLI_STATUS_FAILED, "cannot prepare the ranks: %s", strerror(errno));
    ranks->start_pipe = start_pipe[1];

    pid_t supervisor = getpid();
    for (int rank = 0; rank < plan->size; rank++) {
        pid_t pid = fork();
        if (pid < 0)
            return cli_error(CLI_STATUS_FAILED, "cannot start rank %d of %d: %s%s", rank,
                             plan->size, strerror(errno),
                             errno == EAGAIN ? " (see the limit on processes, ulimit -u)" : "");
        if (pid == 0) {
            close(start_pipe[1]);
            wait_for_release(start_pipe[0], supervisor);
            atomic_store(ranks->exec_error, run_program(rank, plan, signals));
            _exit(CLI_STATUS_CANNOT_RUN);
        }
        ranks->pids[ranks->started++] = pid;
        ranks->running++;
    }
    close(start_pipe[0]);
    return 0;
}

void ranks_release(struct ranks *ranks)
{
    close(ranks->start_pipe);
}

void ranks_signal(const struct ranks *ranks, int signal, pid_t except)
{
    for (int rank = 0; rank < ranks->started; rank++) {
        pid_t pid = ranks->pids[rank];
        if (pid != 0 && (except == 0 || getpgid(pid) != except))
            kill(pid, signal);
    }
}

int ranks_mark_reaped(struct ranks *ranks, pid_t pid)
{
    for (int rank = 0; rank < ranks->started; rank++) {
        if (ranks->pids[rank] == pid) {
            ranks->pids[rank] = 0;
            ranks->running--;
            return rank;
        }
    }
    return -1;
}
