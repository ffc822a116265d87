/* The process that the user started: it stands for the job. See run.h. */
#include "cli.h"
#include "run/children.h"
#include "run/run.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct launcher {
    int keeper;
    int signal_fd;
    sigset_t received;
};

static void block_signals(struct run_signals *signals)
{
    static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                    SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};

    sigemptyset(&signals->watched);
    sigaddset(&signals->watched, SIGCHLD);
    for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; i++) {
        /* What is ignored, as under nohup, stays so. */
        struct sigaction action;
        if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals->watched, passed_on[i]);
    }
    sigset_t blocked = signals->watched;
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, &signals->mask);

    /* If SIGCHLD stayed ignored, the kernel would throw the exit statuses away. */
    struct sigaction on_child = {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP};
    sigaction(SIGCHLD, &on_child, &signals->on_child);
}

/* Stops or dies of a blocked signal, so that the shell sees it. */
static void suffer(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void pass_on_signals(struct launcher *launcher)
{
    struct signalfd_siginfo info;
    while (read(launcher->signal_fd, &info, sizeof info) == sizeof info) {
        int signal = (int)info.ssi_signo;
        if (signal == SIGCHLD)
            continue;
        /* The kernel's SIGHUP is no key: it may go to the session's leader alone. */
        bool has_key = signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP;
        struct run_notice notice = {signal, has_key && info.ssi_code == SI_KERNEL};
        send(launcher->keeper, &notice, sizeof notice, MSG_DONTWAIT);
        sigaddset(&launcher->received, signal);
        if (signal == SIGTSTP)
            suffer(signal);
    }
}

/* Returns false once the keeper has gone. */
static bool pass_on_messages(const struct launcher *launcher)
{
    char text[PIPE_BUF];
    ssize_t size = read(launcher->keeper, text, sizeof text);
    if (size > 0)
        fprintf(stderr, "%.*s", (int)size, text);
    return size > 0;
}

static void watch(struct launcher *launcher)
{
    struct pollfd fds[] = {{.fd = launcher->keeper, .events = POLLIN},
                           {.fd = launcher->signal_fd, .events = POLLIN}};
    do {
        poll(fds, 2, -1);
        pass_on_signals(launcher);
    } while (fds[0].revents == 0 || pass_on_messages(launcher));
}

static int finish(const struct launcher *launcher, pid_t keeper, const struct children *inherited)
{
    int how = 0;
    waitpid(keeper, &how, 0);
    if (WIFSIGNALED(how)) {
        children_end(inherited);
        return cli_error(RUN_STATUS_SIGNAL + WTERMSIG(how),
                         "the job's keeper was killed by signal %d (%s)", WTERMSIG(how),
                         strsignal(WTERMSIG(how)));
    }
    /* A script goes on after Ctrl-C unless its command dies of it. SIGQUIT would dump core. */
    int signal = WEXITSTATUS(how) - RUN_STATUS_SIGNAL;
    if (run_is_ending_signal(signal) && signal != SIGQUIT &&
        sigismember(&launcher->received, signal))
        suffer(signal);
    return WEXITSTATUS(how);
}

static int fail_to_start(void)
{
    return cli_error(RUN_STATUS_FAILED, "cannot start the job: %s", strerror(errno));
}

int launcher_main(const struct run_plan *plan)
{
    struct run_signals signals;
    block_signals(&signals);
    /* It gives each process that reads it that process's own signals, so it serves both. */
    int signal_fd = signalfd(-1, &signals.watched, SFD_CLOEXEC | SFD_NONBLOCK);
    int link[2];
    if (signal_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return fail_to_start();

    /* Children from before exec, such as the tee of `> >(tee log)`, are no part of the job. */
    struct children inherited = children_list();
    pid_t keeper = fork();
    if (keeper == 0) {
        close(link[0]);
        _exit(keeper_main(plan, &signals, link[1], signal_fd));
    }
    int status = keeper < 0 ? fail_to_start() : 0;
    close(link[1]);
    if (status == 0) {
        struct launcher launcher = {.keeper = link[0], .signal_fd = signal_fd};
        sigemptyset(&launcher.received);
        watch(&launcher);
        status = finish(&launcher, keeper, &inherited);
    }
    free(inherited.pids);
    return status;
}
