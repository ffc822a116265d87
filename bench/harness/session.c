/* The harness's side of the protocol: accepts participants, sends commands and collects replies. */
#include "harness/session.h"

#include "harness/host.h"
#include "harness/launch.h"
#include "harness/team.h"

#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a subject may take to start, to finish the last round of a trial, or to exit. */
#define TIMEOUT_NS (30 * BENCH_SECOND)
/*
 * A trial starts this long after its command is sent, so that the command reaches every participant
 * before the first one starts to spin, perhaps on the harness's own CPU.
 */
#define START_DELAY_NS (400 * BENCH_US)
#define START_DELAY_NS_PER_PARTICIPANT (50 * BENCH_US)
/*
 * A team under lull gets this long to fall asleep after a trial. If it were stopped while it spins,
 * lull would take the pause for a foreign process on its CPU.
 */
#define FALL_ASLEEP_NS (20 * BENCH_MS)

enum {
    /* How often the harness checks for dead children while it waits for input. */
    CHILD_CHECK_MS = 50
};

/* Records the first reason for which the subject failed, and returns false. */
static bool fail(struct session *session, const char *reason)
{
    if (session->failure == NULL)
        session->failure = reason;
    return false;
}

/* Reaps the children that have ended, and returns how many are left. */
static unsigned reap(struct session *session)
{
    unsigned left = 0;
    for (unsigned i = 0; i < session->child_count; i++) {
        int status = 0;
        if (session->children[i] != 0 && waitpid(session->children[i], &status, WNOHANG) != 0)
            session->children[i] = 0;
        if (status != 0)
            fail(session, "a process ended with an error");
        left += session->children[i] != 0;
    }
    return left;
}

/* Waits until `fd` is readable. It fails TIMEOUT_NS after `deadline`, or when a child exits. */
static bool await_input(struct session *session, int fd, uint64_t deadline)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    /*
     * The timeout is counted in calls of poll() rather than by the clock, so that time for which
     * the harness was suspended does not count against the subject.
     */
    uint64_t now = bench_now();
    uint64_t polls_left =
        (TIMEOUT_NS + (deadline > now ? deadline - now : 0)) / BENCH_MS / CHILD_CHECK_MS;
    /* The first poll() lasts for the whole trial, so that the harness does not disturb it. */
    int timeout_ms = (int)(deadline > now ? (deadline - now) / BENCH_MS : 0) + CHILD_CHECK_MS;
    for (; polls_left > 0; polls_left--, timeout_ms = CHILD_CHECK_MS) {
        if (poll(&input, 1, timeout_ms) > 0)
            return true;
        if (reap(session) < session->child_count)
            return fail(session, "a process ended early");
    }
    return fail(session, "it timed out");
}

static int listen_as(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = bench_socket_address(&address, name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) != 0 || listen(fd, SOMAXCONN) != 0)
        err(EXIT_FAILURE, "cannot listen for subjects");
    return fd;
}

/* Any user can connect to an abstract socket, so the harness checks who did. */
static bool is_same_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static bool receive_ready(struct session *session, int fd)
{
    char line[PROTOCOL_LINE_BYTES];
    if (!await_input(session, fd, 0) || !protocol_receive(fd, line))
        return fail(session, "a participant did not report that it is ready");
    uint64_t index = protocol_number(line, "party", UINT64_MAX);
    pid_t thread = (pid_t)protocol_number(line, "thread", 0);
    if (index >= session->participant_count || session->participants[index].fd >= 0 || thread <= 0)
        return fail(session, "a participant sent an invalid index or thread ID");
    session->participants[index] = (struct session_participant){.fd = fd, .thread = thread};
    return true;
}

static bool accept_participants(struct session *session, int listener)
{
    for (unsigned accepted = 0; accepted < session->participant_count;) {
        if (!await_input(session, listener, 0))
            return false;
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            err(EXIT_FAILURE, "cannot accept a participant's connection");
        if (is_same_user(fd) && receive_ready(session, fd))
            accepted++;
        else
            close(fd);
        if (session->failure != NULL)
            return false;
    }
    return true;
}

static void suspend_teams(const struct session *session)
{
    if (session->subject.team == 0)
        return;
    uint64_t deadline = bench_now() + (session->subject.exec != NULL ? FALL_ASLEEP_NS : 0);
    for (unsigned i = 0; i < session->participant_count; i++)
        team_suspend(session->participants[i].thread, deadline);
}

static void resume_teams(const struct session *session)
{
    for (unsigned i = 0; session->subject.team != 0 && i < session->participant_count; i++)
        team_resume(session->participants[i].thread);
}

bool session_start(struct session *session)
{
    uint64_t unique = 0;
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique)
        err(EXIT_FAILURE, "cannot name a socket");
    char control[CASE_NAME_BYTES] = "";
    bench_append(control, sizeof control, "lull-bench-%016" PRIx64, unique);

    session->participants =
        bench_allocate(session->participant_count, sizeof *session->participants);
    session->children = bench_allocate(session->participant_count, sizeof *session->children);
    for (unsigned i = 0; i < session->participant_count; i++)
        session->participants[i].fd = -1;

    int listener = listen_as(control);
    session->child_count = launch_subject(&session->subject, session->regime,
                                          session->participant_count, control, session->children);
    bool is_ready = accept_participants(session, listener);
    close(listener);
    if (is_ready && session->subject.binding == BIND_BY_REGIME)
        session_place(session, session->regime);
    if (is_ready)
        suspend_teams(session);
    return is_ready;
}

static bool await_exit(struct session *session, uint64_t timeout_ns)
{
    uint64_t deadline = bench_now() + timeout_ns;
    while (reap(session) != 0) {
        if (bench_now() > deadline)
            return fail(session, "it did not exit in time");
        bench_sleep_until(bench_now() + BENCH_MS);
    }
    return true;
}

static void signal_children(const struct session *session, int signal)
{
    for (unsigned i = 0; i < session->child_count; i++) {
        if (session->children[i] != 0)
            kill(session->children[i], signal);
    }
}

bool session_stop(struct session *session)
{
    if (session->participants == NULL)
        return session->failure == NULL;
    if (session->failure == NULL) {
        resume_teams(session);
        for (unsigned i = 0; i < session->participant_count; i++)
            protocol_send(session->participants[i].fd, "quit");
        await_exit(session, TIMEOUT_NS);
    }
    signal_children(session, launch_termination_signal(&session->subject));
    if (!await_exit(session, 5 * BENCH_SECOND)) {
        signal_children(session, SIGKILL);
        await_exit(session, TIMEOUT_NS);
    }
    /* The neighbours inherited copies of these descriptors, so close() alone would not hang up. */
    for (unsigned i = 0; i < session->participant_count; i++) {
        if (session->participants[i].fd >= 0) {
            shutdown(session->participants[i].fd, SHUT_RDWR);
            close(session->participants[i].fd);
        }
    }
    free(session->participants);
    free(session->children);
    session->participants = NULL;
    return session->failure == NULL;
}

void session_place(struct session *session, const struct regime *regime)
{
    for (unsigned i = 0; i < session->participant_count; i++)
        regime_place(regime, i, session->participants[i].thread);
}

bool session_send_command(struct session *session, const struct bench_case *spec, const char *verb,
                          uint64_t ns)
{
    session->active_count = spec->active != 0 ? spec->active : session->participant_count;
    session->start =
        bench_now() + START_DELAY_NS + session->active_count * START_DELAY_NS_PER_PARTICIPANT;
    session->end = session->start + ns;
    char command[PROTOCOL_LINE_BYTES] = "";
    bench_append(command, sizeof command, "%s start=%" PRIu64 " end=%" PRIu64 " %s", verb,
                 session->start, session->end, spec->load);
    for (unsigned i = 0; i < session->active_count; i++) {
        if (!protocol_send(session->participants[i].fd, command))
            return fail(session, "a participant disconnected");
    }
    return true;
}

bool session_collect(struct session *session)
{
    for (unsigned i = 0; i < session->active_count; i++) {
        struct session_participant *participant = &session->participants[i];
        if (!await_input(session, participant->fd, session->end))
            return false;
        if (!protocol_receive(participant->fd, participant->reply))
            return fail(session, "a participant disconnected");
    }
    return true;
}

/*
 * Sends a command to unbound ranks. The scheduler leaves such ranks where they are for a long time,
 * even if two share a CPU while a neighbour has another to itself. To keep that luck out of the
 * results, each trial starts with the ranks pinned round-robin, and then unpins them.
 */
static bool send_command_distributed(struct session *session, const struct bench_case *spec,
                                     const char *verb, uint64_t ns)
{
    for (unsigned i = 0; i < session->participant_count; i++)
        team_distribute(session->participants[i].thread, session->subject.team, i);
    resume_teams(session);
    bool is_sent = session_send_command(session, spec, verb, ns);
    bench_sleep_until(session->start + START_DELAY_NS);
    for (unsigned i = 0; i < session->participant_count; i++)
        team_unbind(session->participants[i].thread);
    return is_sent;
}

bool session_run(struct session *session, const struct bench_case *spec, const char *verb,
                 uint64_t ns)
{
    bool is_unbound = session->subject.binding == BIND_NONE && session->subject.inner_ranks == 0;
    if (!is_unbound)
        resume_teams(session);
    if (!(is_unbound ? send_command_distributed : session_send_command)(session, spec, verb, ns) ||
        !session_collect(session))
        return false;
    suspend_teams(session);
    return true;
}

struct aggregate session_aggregate(const struct session *session, const char *key)
{
    struct aggregate result = {.min = UINT64_MAX};
    for (unsigned i = 0; i < session->active_count; i++) {
        if (protocol_find(session->participants[i].reply, key) == NULL)
            continue;
        uint64_t value = protocol_number(session->participants[i].reply, key, 0);
        result.count++;
        result.sum += value;
        result.min = value < result.min ? value : result.min;
        result.max = value > result.max ? value : result.max;
    }
    return result;
}
