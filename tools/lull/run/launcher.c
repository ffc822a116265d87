#include "run/launcher.h"

#include "cli.h"
#include "run/children.h"
#include "run/supervisor.h"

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
    int supervisor; /* the socket to it */
    int signal_fd;
    sigset_t received;
};

static void block_signals(struct run_signals *signals)
{
    static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                    SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};

    sigemptyset(&signals->watched);
    sigaddset(&signals->watched, SIGCHLD);
    for (size_t i = 0; i < sizeof forwarded / sizeof *forwarded; i++) {
        /* A signal that is ignored, as under nohup, stays ignored. */
        struct sigaction action;
        if (sigaction(forwarded[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals->watched, forwarded[i]);
    }
    sigset_t blocked = signals->watched;
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, &signals->mask);

    /* If SIGCHLD stayed ignored, the kernel would throw the exit statuses away. */
    struct sigaction on_child = {.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP};
    sigaction(SIGCHLD, &on_child, &signals->on_child);
}

/* Lets a blocked signal stop or kill this process, so that the shell sees what happened. */
static void raise_unblocked(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void forward_signals(struct launcher *launcher)
{
    struct signalfd_siginfo info;
    while (read(launcher->signal_fd, &info, sizeof info) == sizeof info) {
        int signal = (int)info.ssi_signo;
        if (signal == SIGCHLD)
            continue;
        /*
         * A signal from a key reaches the whole process group. SIGHUP from the kernel does not
         * count, because it may go to the session leader alone.
         */
        bool has_key = signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP;
        struct forwarded_signal forwarded = {signal, has_key && info.ssi_code == SI_KERNEL};
        send(launcher->supervisor, &forwarded, sizeof forwarded, MSG_DONTWAIT);
        sigaddset(&launcher->received, signal);
        if (signal == SIGTSTP)
            raise_unblocked(signal);
    }
}

/* Copies the supervisor's messages to standard error. Returns false once it has exited. */
static bool print_messages(const struct launcher *launcher)
{
    char text[PIPE_BUF];
    ssize_t size = read(launcher->supervisor, text, sizeof text);
    if (size > 0)
        fprintf(stderr, "%.*s", (int)size, text);
    return size > 0;
}

static void event_loop(struct launcher *launcher)
{
    struct pollfd fds[] = {{.fd = launcher->supervisor, .events = POLLIN},
                           {.fd = launcher->signal_fd, .events = POLLIN}};
    do {
        poll(fds, 2, -1);
        forward_signals(launcher);
    } while (fds[0].revents == 0 || print_messages(launcher));
}

static int finish(const struct launcher *launcher, pid_t supervisor,
                  const struct children *inherited)
{
    int wait_status = 0;
    waitpid(supervisor, &wait_status, 0);
    if (WIFSIGNALED(wait_status)) {
        children_kill_all(inherited);
        return cli_error(CLI_STATUS_SIGNAL + WTERMSIG(wait_status),
                         "the job's supervisor was killed by signal %d (%s)", WTERMSIG(wait_status),
                         strsignal(WTERMSIG(wait_status)));
    }
    /*
     * A shell script continues after Ctrl-C unless its command dies of the signal, so the launcher
     * does. SIGQUIT is left out because it would dump core.
     */
    int signal = WEXITSTATUS(wait_status) - CLI_STATUS_SIGNAL;
    if (run_is_ending_signal(signal) && signal != SIGQUIT &&
        sigismember(&launcher->received, signal))
        raise_unblocked(signal);
    return WEXITSTATUS(wait_status);
}

static int fail_to_start(void)
{
    return cli_error(CLI_STATUS_FAILED, "cannot start the job: %s", strerror(errno));
}

int launcher_main(const struct run_plan *plan)
{
    struct run_signals signals;
    block_signals(&signals);
    /* A signalfd gives each reader its own signals, so the supervisor can use the same one. */
    int signal_fd = signalfd(-1, &signals.watched, SFD_CLOEXEC | SFD_NONBLOCK);
    int sockets[2];
    if (signal_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return fail_to_start();

    /*
     * Children inherited through exec, such as the tee in `> >(tee log)`, are not part of the job.
     */
    struct children inherited = children_list();
    pid_t supervisor = fork();
    if (supervisor == 0) {
        close(sockets[0]);
        _exit(supervisor_main(plan, &signals, sockets[1], signal_fd));
    }
    int status = supervisor < 0 ? fail_to_start() : 0;
    close(sockets[1]);
    if (status == 0) {
        struct launcher launcher = {.supervisor = sockets[0], .signal_fd = signal_fd};
        sigemptyset(&launcher.received);
        event_loop(&launcher);
        status = finish(&launcher, supervisor, &inherited);
    }
    free(inherited.pids);
    return status;
}
