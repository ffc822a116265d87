/* The supervisor decides when the job ends, and with which exit status. */
#include "run/supervisor.h"

#include "cli.h"
#include "node/socket.h"
#include "program.h"
#include "run/children.h"
#include "run/ranks.h"
#include "sys/nanoseconds.h"

#include <lull/clock.h>

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* The time between SIGTERM and SIGKILL. */
#define TERMINATE_NS LULL_SECOND
/*
 * How long processes may run on after the last rank, such as a filter that is writing their output.
 */
#define LINGER_NS LULL_SECOND

enum stage {
    STAGE_RUNNING,
    STAGE_TERMINATING,
    STAGE_OVER
};

struct supervisor {
    const struct run_plan *plan;
    struct ranks ranks;
    int launcher; /* the socket to it */
    int signal_fd;
    pid_t group; /* the launcher's process group */
    enum stage stage;
    uint64_t deadline; /* when the current stage ends */
    int status;
    int ending_signal; /* the first signal that asked the job to end, or 0 */
    bool had_keyboard_signal;
};

static void end_within(struct supervisor *supervisor, uint64_t ns)
{
    uint64_t deadline = lull_now() + ns;
    if (supervisor->stage == STAGE_RUNNING && deadline < supervisor->deadline)
        supervisor->deadline = deadline;
}

/* From here on the supervisor kills the ranks itself, so their exit statuses are ignored. */
static void stop_waiting(struct supervisor *supervisor, enum stage stage)
{
    int running = supervisor->ranks.running;
    if (supervisor->stage == STAGE_RUNNING && running > 0) {
        if (supervisor->status == 0)
            supervisor->status = CLI_STATUS_SIGNAL + supervisor->ending_signal;
        cli_error(0, "ending %d %s still running", running,
                  running == 1 ? "rank that is" : "ranks that are");
    }
    supervisor->stage = stage;
}

static void handle_deadline(struct supervisor *supervisor)
{
    if (supervisor->stage == STAGE_TERMINATING) {
        supervisor->stage = STAGE_OVER;
        return;
    }
    stop_waiting(supervisor, STAGE_TERMINATING);
    supervisor->deadline = lull_now() + TERMINATE_NS;
    children_signal(SIGTERM, NULL);
    children_signal(SIGCONT, NULL);
}

static void handle_signal(struct supervisor *supervisor, struct forwarded_signal forwarded)
{
    ranks_signal(&supervisor->ranks, forwarded.signal,
                 forwarded.from_keyboard ? supervisor->group : 0);
    if (!run_is_ending_signal(forwarded.signal))
        return;
    if (supervisor->ending_signal == 0)
        supervisor->ending_signal = forwarded.signal;
    end_within(supervisor, supervisor->plan->grace_ns);
    /*
     * A second signal from the keyboard ends the job at once. Other repeats do not, because
     * timeout(1) and service managers routinely send a signal twice.
     */
    if (forwarded.from_keyboard && supervisor->had_keyboard_signal)
        stop_waiting(supervisor, STAGE_OVER);
    supervisor->had_keyboard_signal |= forwarded.from_keyboard != 0;
}

/* Returns the job's exit status. */
static int report_failure(const struct supervisor *supervisor, int rank, int wait_status)
{
    if (WIFEXITED(wait_status))
        return cli_error(WEXITSTATUS(wait_status), "rank %d exited with status %d", rank,
                         WEXITSTATUS(wait_status));
    int signal = WTERMSIG(wait_status);
    /* Like a shell, print nothing if the user or a closed pipe caused the signal. */
    if (signal != SIGINT && signal != SIGPIPE && signal != supervisor->ending_signal)
        cli_error(0, "rank %d was killed by signal %d (%s)%s", rank, signal, strsignal(signal),
                  WCOREDUMP(wait_status) ? ", core dumped" : "");
    return CLI_STATUS_SIGNAL + signal;
}

static void handle_failure(struct supervisor *supervisor, int rank, int wait_status)
{
    int error = atomic_load(supervisor->ranks.exec_error);
    if (error != 0) {
        supervisor->status = program_print_error(supervisor->plan->path, error);
        supervisor->stage = STAGE_OVER;
    } else {
        supervisor->status = report_failure(supervisor, rank, wait_status);
        end_within(supervisor, supervisor->plan->grace_ns);
    }
}

static bool reap(struct supervisor *supervisor, pid_t which)
{
    int wait_status = 0;
    pid_t pid = waitpid(which, &wait_status, WNOHANG);
    if (pid <= 0)
        return false;
    int rank = ranks_mark_reaped(&supervisor->ranks, pid);
    if (rank >= 0 && wait_status != 0 && supervisor->status == 0)
        handle_failure(supervisor, rank, wait_status);
    /*
     * This tells ranks that are waiting for this one to join the job that it never will. If it
     * fails, they wait until their deadlines.
     */
    if (rank >= 0 && supervisor->ranks.running > 0)
        lull_exit_notice_publish(getenv("LULL_JOB"), rank);
    return true;
}

/*
 * waitpid(-1) returns dead children in the order in which they were forked, so a low rank would be
 * blamed for a failure that a higher one caused. A pending SIGCHLD holds the pid of the first child
 * to die, so that one is reaped first.
 */
static void reap_children(struct supervisor *supervisor, pid_t first)
{
    if (first > 0)
        reap(supervisor, first);
    while (reap(supervisor, -1)) {
    }
    uint64_t grace_ns = supervisor->plan->grace_ns;
    if (!children_exist())
        supervisor->stage = STAGE_OVER;
    else if (supervisor->ranks.running == 0 && supervisor->ending_signal == 0)
        end_within(supervisor, grace_ns < LINGER_NS ? grace_ns : LINGER_NS);
}

static void read_signals(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    while (read(supervisor->signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCHLD)
            reap_children(supervisor, (pid_t)info.ssi_pid);
        else
            handle_signal(supervisor, (struct forwarded_signal){.signal = (int)info.ssi_signo});
    }
}

static void read_forwarded_signal(struct supervisor *supervisor)
{
    struct forwarded_signal forwarded;
    if (read(supervisor->launcher, &forwarded, sizeof forwarded) == sizeof forwarded)
        handle_signal(supervisor, forwarded);
    else
        supervisor->stage = STAGE_OVER; /* the launcher was killed */
}

static void event_loop(struct supervisor *supervisor)
{
    while (supervisor->stage != STAGE_OVER) {
        uint64_t now = lull_now();
        if (now >= supervisor->deadline) {
            handle_deadline(supervisor);
            continue;
        }
        int timeout_ms = -1;
        if (supervisor->deadline != LULL_FOREVER)
            timeout_ms = (int)((supervisor->deadline - now) / LULL_MS) + 1;
        struct pollfd fds[] = {{.fd = supervisor->launcher, .events = POLLIN},
                               {.fd = supervisor->signal_fd, .events = POLLIN}};
        poll(fds, 2, timeout_ms);
        if (fds[0].revents != 0)
            read_forwarded_signal(supervisor);
        read_signals(supervisor);
    }
}

static int start(struct supervisor *supervisor, const struct run_signals *signals)
{
    const struct run_plan *plan = supervisor->plan;
    /*
     * If this process were named "lull" too, `killall -9 lull` would leave nobody to clean up. The
     * manual documents this name, so users may rely on it.
     */
    prctl(PR_SET_NAME, "job-keeper");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return cli_error(CLI_STATUS_FAILED, "cannot become a subreaper: %s", strerror(errno));
    int status = ranks_create(&supervisor->ranks, plan, signals);
    if (status == 0)
        status = binding_apply(plan->binding, supervisor->ranks.pids, plan->size);
    if (status != 0)
        return status;

    setsid();
    /*
     * Messages go through the launcher, so that a blocked standard error cannot stall the
     * supervisor.
     */
    dup2(supervisor->launcher, STDERR_FILENO);
    /*
     * A Ctrl-C during the forks missed the ranks that were forked after it. The supervisor received
     * it too, and forwards it now. The earlier ranks still have it pending and blocked, so they see
     * the two signals as one.
     */
    read_signals(supervisor);
    ranks_release(&supervisor->ranks);
    return 0;
}

int supervisor_main(const struct run_plan *plan, const struct run_signals *signals, int launcher,
                    int signal_fd)
{
    struct supervisor supervisor = {.plan = plan,
                                    .launcher = launcher,
                                    .signal_fd = signal_fd,
                                    .group = getpgrp(),
                                    .deadline = LULL_FOREVER};
    int status = start(&supervisor, signals);
    if (status == 0) {
        event_loop(&supervisor);
        status = supervisor.status;
    }
    /* Kill the ranks by their known pids first, which works even without /proc. */
    ranks_signal(&supervisor.ranks, SIGKILL, 0);
    children_kill_all(NULL);
    return status;
}
