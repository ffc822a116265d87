#include "cli/supervise.h"

#include "cli/cli.h"
#include "cli/run/run.h"
#include "preload/common/stats.h"
#include "sys/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the child's wait status. */
static int pass_signals_until_exit(pid_t child, const sigset_t *blocked)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) != child) {
        siginfo_t info;
        int number = sigwaitinfo(blocked, &info);
        /* What the terminal sends has reached the child too. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
            kill(child, number);
    }
    return status;
}

static _Noreturn void end_as(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        /* A core file would replace the program's. */
        prctl(PR_SET_DUMPABLE, 0UL);
        (void)signal(WTERMSIG(status), SIG_DFL);
        (void)raise(WTERMSIG(status));
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static struct lull_stats *open_stats(bool *is_outermost)
{
    char text[sizeof "18446744073709551615"];
    uint64_t run = lull_stats_choose_run(is_outermost);
    (void)snprintf(text, sizeof text, "%" PRIu64, run);
    if (setenv(lull_setting_describe(LULL_SETTING_STATS_RUN)->name, text, 1) != 0)
        return NULL;
    struct lull_stats *stats = lull_stats_attach(run);
    if (stats != NULL) {
        lull_stats_hold(stats);
        atomic_store(&stats->is_supervised, true);
        if (*is_outermost)
            atomic_store(&stats->spans_jobs, true);
    }
    return stats;
}

int supervise_for_stats(void)
{
    bool is_outermost = false;
    struct lull_stats *stats = open_stats(&is_outermost);
    if (stats == NULL)
        return cli_error(RUN_STATUS_FAILED, "no shared memory for --stats: %s", strerror(errno));
    sigset_t blocked;
    sigset_t inherited;
    sigfillset(&blocked);
    /* The shell's job control must see this process stop. */
    sigdelset(&blocked, SIGTSTP);
    sigdelset(&blocked, SIGTTIN);
    sigdelset(&blocked, SIGTTOU);
    sigprocmask(SIG_BLOCK, &blocked, &inherited);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return cli_error(RUN_STATUS_FAILED, "cannot start the program: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
        if (getppid() != parent)
            _exit(RUN_STATUS_FAILED);
        (void)signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        return 0;
    }
    int status = pass_signals_until_exit(child, &blocked);
    /* Holders inside the launcher may have been killed, and so never let go. */
    if (is_outermost)
        lull_stats_print(stats);
    else
        lull_stats_release(stats);
    end_as(status);
}
