#include "exec/reporter.h"

#include "cli.h"
#include "preload/common/stats.h"
#include "sys/settings.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* If the reporter kept a pipe open, its other end would not notice when the program closes it. */
static void close_all_but_stderr(void)
{
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != STDERR_FILENO && fd != dirfd(folder))
            close(fd);
    }
    if (folder != NULL)
        closedir(folder);
}

/* The body of the reporter process. It runs with all signals blocked. */
static _Noreturn void report_after_exit(struct lull_stats *stats, pid_t program)
{
    sigset_t all;
    sigfillset(&all);
    close_all_but_stderr();
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGHUP);
    /* The loop is needed because the signal also comes if only the program's main thread exits. */
    while (getppid() == program)
        sigwaitinfo(&all, NULL);
    /*
     * The outermost reporter ignores the reference count: the launcher may have killed other
     * holders before they released their references.
     */
    if (atomic_load(&stats->outermost) == program)
        lull_stats_print(stats);
    else
        lull_stats_release(stats);
    _exit(EXIT_SUCCESS);
}

int reporter_start(void)
{
    bool is_outermost = false;
    char text[sizeof "18446744073709551615"];
    uint64_t run = lull_stats_run_id(&is_outermost);
    (void)snprintf(text, sizeof text, "%" PRIu64, run);
    struct lull_stats *stats = lull_stats_attach(run);
    if (stats == NULL || setenv(lull_setting_describe(LULL_SETTING_STATS_RUN)->name, text, 1) != 0)
        return cli_error(CLI_STATUS_FAILED, "no shared memory for --stats: %s", strerror(errno));
    pid_t program = getpid();
    lull_stats_retain(stats);
    atomic_store(&stats->has_reporter, true);
    if (is_outermost)
        atomic_store(&stats->outermost, program);
    sigset_t all;
    sigset_t inherited;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited);
    /* This is fork() without an exit signal, which hides the child from the program's wait(). */
    long child = syscall(SYS_clone, 0UL, 0UL, 0UL, 0UL, 0UL);
    if (child < 0)
        return cli_error(CLI_STATUS_FAILED, "cannot start a process for --stats: %s",
                         strerror(errno));
    if (child == 0)
        report_after_exit(stats, program);
    /*
     * The reporter gets a process group of its own, because a launcher kills the program's whole
     * group.
     */
    setpgid((pid_t)child, (pid_t)child);
    sigprocmask(SIG_SETMASK, &inherited, NULL);
    return 0;
}
