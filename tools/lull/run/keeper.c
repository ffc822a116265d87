/* The ranks' parent: it decides when the job ends, and with what status. See run.h. */
#include "cli.h"
#include "node/socket.h"
#include "run/children.h"
#include "run/program.h"
#include "run/ranks.h"

#include <lull/clock.h>

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* From SIGTERM to SIGKILL. */
#define TERMINATE_NS RUN_SECOND_NS
/* For what the ranks leave running, such as a filter that is still writing their output. */
#define LINGER_NS RUN_SECOND_NS
#define MILLISECOND_NS (RUN_SECOND_NS / 1000)

enum stage {
    STAGE_RUNNING,
    STAGE_TERMINATING,
    STAGE_OVER
};

struct keeper {
    const struct run_plan *plan;
    struct ranks ranks;
    int launcher;
    int signal_fd;
    pid_t group; /* the launcher's */
    enum stage stage;
    uint64_t deadline; /* of the stage */
    int status;
    int ending_signal; /* the first that asked the job to end, or 0 */
    bool asked_from_keyboard;
};

static void end_within(struct keeper *keeper, uint64_t ns)
{
    uint64_t deadline = lull_now() + ns;
    if (keeper->stage == STAGE_RUNNING && deadline < keeper->deadline)
        keeper->deadline = deadline;
}

/* From here on ranks die by the keeper's hand, so how they die says nothing. */
static void give_up(struct keeper *keeper, enum stage stage)
{
    int running = keeper->ranks.running;
    if (keeper->stage == STAGE_RUNNING && running > 0) {
        if (keeper->status == 0)
            keeper->status = RUN_STATUS_SIGNAL + keeper->ending_signal;
        cli_error(0, "ending %d %s still running", running,
                  running == 1 ? "rank that is" : "ranks that are");
    }
    keeper->stage = stage;
}

static void handle_deadline(struct keeper *keeper)
{
    if (keeper->stage == STAGE_TERMINATING) {
        keeper->stage = STAGE_OVER;
        return;
    }
    give_up(keeper, STAGE_TERMINATING);
    keeper->deadline = lull_now() + TERMINATE_NS;
    children_signal(SIGTERM, NULL);
    children_signal(SIGCONT, NULL);
}

static void handle_notice(struct keeper *keeper, struct run_notice notice)
{
    ranks_signal(&keeper->ranks, notice.signal, notice.from_keyboard ? keeper->group : 0);
    if (!run_is_ending_signal(notice.signal))
        return;
    if (keeper->ending_signal == 0)
        keeper->ending_signal = notice.signal;
    end_within(keeper, keeper->plan->grace_ns);
    /* Only a person's repeat means "now": timeout(1) and service managers send twice by habit. */
    if (notice.from_keyboard && keeper->asked_from_keyboard)
        give_up(keeper, STAGE_OVER);
    keeper->asked_from_keyboard |= notice.from_keyboard != 0;
}

/* Returns the job's exit status. */
static int report_failure(const struct keeper *keeper, int rank, int how)
{
    if (WIFEXITED(how))
        return cli_error(WEXITSTATUS(how), "rank %d exited with status %d", rank, WEXITSTATUS(how));
    int signal = WTERMSIG(how);
    /* As in a shell, a death that the user or the reader of a pipe asked for is not news. */
    if (signal != SIGINT && signal != SIGPIPE && signal != keeper->ending_signal)
        cli_error(0, "rank %d was killed by signal %d (%s)%s", rank, signal, strsignal(signal),
                  WCOREDUMP(how) ? ", core dumped" : "");
    return RUN_STATUS_SIGNAL + signal;
}

static void handle_failure(struct keeper *keeper, int rank, int how)
{
    int error = atomic_load(keeper->ranks.exec_error);
    if (error != 0) {
        keeper->status = program_report(keeper->plan->path, error);
        keeper->stage = STAGE_OVER;
    } else {
        keeper->status = report_failure(keeper, rank, how);
        end_within(keeper, keeper->plan->grace_ns);
    }
}

static bool reap(struct keeper *keeper, pid_t which)
{
    int how = 0;
    pid_t pid = waitpid(which, &how, WNOHANG);
    if (pid <= 0)
        return false;
    int rank = ranks_forget(&keeper->ranks, pid);
    if (rank >= 0 && how != 0 && keeper->status == 0)
        handle_failure(keeper, rank, how);
    /* For ranks that wait for it to join. Should this fail, they wait until their deadlines. */
    if (rank >= 0 && keeper->ranks.running > 0)
        lull_exit_notice_publish(getenv("LULL_JOB"), rank);
    return true;
}

/*
 * waitpid() gives the dead in order of birth, which would blame a low rank for what a higher one
 * began. A pending SIGCHLD keeps the pid of the first to die.
 */
static void handle_deaths(struct keeper *keeper, pid_t first)
{
    if (first > 0)
        reap(keeper, first);
    while (reap(keeper, -1)) {
    }
    uint64_t grace_ns = keeper->plan->grace_ns;
    if (!children_exist())
        keeper->stage = STAGE_OVER;
    else if (keeper->ranks.running == 0 && keeper->ending_signal == 0)
        end_within(keeper, grace_ns < LINGER_NS ? grace_ns : LINGER_NS);
}

static void read_signals(struct keeper *keeper)
{
    struct signalfd_siginfo info;
    while (read(keeper->signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGCHLD)
            handle_deaths(keeper, (pid_t)info.ssi_pid);
        else
            handle_notice(keeper, (struct run_notice){.signal = (int)info.ssi_signo});
    }
}

static void read_notice(struct keeper *keeper)
{
    struct run_notice notice;
    if (read(keeper->launcher, &notice, sizeof notice) == sizeof notice)
        handle_notice(keeper, notice);
    else
        keeper->stage = STAGE_OVER; /* the launcher was killed */
}

static void watch(struct keeper *keeper)
{
    while (keeper->stage != STAGE_OVER) {
        uint64_t now = lull_now();
        if (now >= keeper->deadline) {
            handle_deadline(keeper);
            continue;
        }
        int timeout_ms = -1;
        if (keeper->deadline != LULL_FOREVER)
            timeout_ms = (int)((keeper->deadline - now) / MILLISECOND_NS) + 1;
        struct pollfd fds[] = {{.fd = keeper->launcher, .events = POLLIN},
                               {.fd = keeper->signal_fd, .events = POLLIN}};
        poll(fds, 2, timeout_ms);
        if (fds[0].revents != 0)
            read_notice(keeper);
        read_signals(keeper);
    }
}

static int start(struct keeper *keeper, const struct run_signals *signals)
{
    const struct run_plan *plan = keeper->plan;
    /* Under the name "lull", `killall -9 lull` would leave nobody to clean up. */
    prctl(PR_SET_NAME, "job-keeper");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return cli_error(RUN_STATUS_FAILED, "cannot become a subreaper: %s", strerror(errno));
    int status = ranks_create(&keeper->ranks, plan, signals);
    if (status == 0)
        status = binding_apply(plan->binding, keeper->ranks.pids, plan->size);
    if (status != 0)
        return status;

    setsid();
    /* A reader of standard error that has stalled must not keep the job from being ended. */
    dup2(keeper->launcher, STDERR_FILENO);
    /*
     * A Ctrl-C during the forks missed the later ranks, but the keeper has it too. The earlier ones
     * still have theirs blocked, so they will see the two as one.
     */
    read_signals(keeper);
    ranks_release(&keeper->ranks);
    return 0;
}

int keeper_main(const struct run_plan *plan, const struct run_signals *signals, int launcher,
                int signal_fd)
{
    struct keeper keeper = {.plan = plan,
                            .launcher = launcher,
                            .signal_fd = signal_fd,
                            .group = getpgrp(),
                            .deadline = LULL_FOREVER};
    int status = start(&keeper, signals);
    if (status == 0) {
        watch(&keeper);
        status = keeper.status;
    }
    /* The ranks first, which takes no /proc. */
    ranks_signal(&keeper.ranks, SIGKILL, 0);
    children_end(NULL);
    return status;
}
