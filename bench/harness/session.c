#include "harness/session.h"

#include "harness/host.h"
#include "harness/launch.h"

#include <dirent.h>
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a subject may take to start, to finish a turn's last round, or to end. */
#define PATIENCE_NS (30 * BENCH_SECOND)
/* Time to reach every party before the first starts to spin, perhaps on the harness's CPU. */
#define LEAD_NS (400 * BENCH_US)
#define LEAD_NS_A_PARTY (50 * BENCH_US)

enum {
    /* How often to look for a process that has died before it connected. */
    CHILD_CHECK_MS = 50
};

static bool fail(struct session *session, const char *why)
{
    if (session->failure == NULL)
        session->failure = why;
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

static bool await_input(struct session *session, int fd, uint64_t deadline)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    /* Counted in waits, not by the clock, so that time for which the harness was stopped is free.
     */
    uint64_t now = bench_now();
    uint64_t waits =
        (PATIENCE_NS + (deadline > now ? deadline - now : 0)) / BENCH_MS / CHILD_CHECK_MS;
    /* Sleeping through the turn keeps the harness out of what is measured. */
    int timeout_ms = (int)(deadline > now ? (deadline - now) / BENCH_MS : 0) + CHILD_CHECK_MS;
    for (; waits > 0; waits--, timeout_ms = CHILD_CHECK_MS) {
        if (poll(&input, 1, timeout_ms) > 0)
            return true;
        if (reap(session) < session->child_count)
            return fail(session, "a process ended early");
    }
    return fail(session, "it does not answer");
}

static int listen_as(const char *name)
{
    struct sockaddr_un address;
    socklen_t length = bench_address(&address, name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) != 0 || listen(fd, SOMAXCONN) != 0)
        err(EXIT_FAILURE, "cannot listen for subjects");
    return fd;
}

/* Any user can connect to an abstract socket. */
static bool is_own(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static bool greet(struct session *session, int fd)
{
    char line[WORDS_LINE_BYTES];
    if (!await_input(session, fd, 0) || !words_receive(fd, line))
        return fail(session, "a party did not say that it is ready");
    uint64_t index = words_number(line, "party", UINT64_MAX);
    pid_t thread = (pid_t)words_number(line, "thread", 0);
    if (index >= session->party_count || session->parties[index].fd >= 0 || thread <= 0)
        return fail(session, "a party gave a wrong number");
    session->parties[index] = (struct session_party){.fd = fd, .thread = thread};
    return true;
}

static bool admit_parties(struct session *session, int listener)
{
    for (unsigned admitted = 0; admitted < session->party_count;) {
        if (!await_input(session, listener, 0))
            return false;
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            err(EXIT_FAILURE, "cannot accept a party's connection");
        if (is_own(fd) && greet(session, fd))
            admitted++;
        else
            close(fd);
        if (session->failure != NULL)
            return false;
    }
    return true;
}

bool session_start(struct session *session)
{
    uint64_t unique = 0;
    if (getrandom(&unique, sizeof unique, 0) != sizeof unique)
        err(EXIT_FAILURE, "cannot name a socket");
    char control[CASE_NAME_BYTES] = "";
    words_append(control, sizeof control, "lull-bench-%016" PRIx64, unique);

    session->parties = bench_allocate(session->party_count, sizeof *session->parties);
    session->children = bench_allocate(session->party_count, sizeof *session->children);
    for (unsigned i = 0; i < session->party_count; i++)
        session->parties[i].fd = -1;

    int listener = listen_as(control);
    session->child_count = launch_subject(&session->subject, session->regime, session->party_count,
                                          control, session->children);
    bool is_ready = admit_parties(session, listener);
    close(listener);
    if (is_ready && session->subject.binding == BIND_BY_REGIME)
        session_place(session, session->regime);
    return is_ready;
}

static bool await_end(struct session *session, uint64_t patience_ns)
{
    uint64_t deadline = bench_now() + patience_ns;
    while (reap(session) != 0) {
        if (bench_now() > deadline)
            return fail(session, "it does not end");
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
    if (session->parties == NULL)
        return session->failure == NULL;
    if (session->failure == NULL) {
        for (unsigned i = 0; i < session->party_count; i++)
            words_send(session->parties[i].fd, "quit");
        await_end(session, PATIENCE_NS);
    }
    signal_children(session, launch_ending_signal(&session->subject));
    if (!await_end(session, 5 * BENCH_SECOND)) {
        signal_children(session, SIGKILL);
        await_end(session, PATIENCE_NS);
    }
    /* Neighbours hold copies of these descriptors, so closing alone would not hang up. */
    for (unsigned i = 0; i < session->party_count; i++) {
        if (session->parties[i].fd >= 0) {
            shutdown(session->parties[i].fd, SHUT_RDWR);
            close(session->parties[i].fd);
        }
    }
    free(session->parties);
    free(session->children);
    session->parties = NULL;
    return session->failure == NULL;
}

void session_place(struct session *session, const struct regime *regime)
{
    for (unsigned i = 0; i < session->party_count; i++)
        regime_place(regime, i, session->parties[i].thread);
}

bool session_ask(struct session *session, const struct bench_case *owner, const char *verb,
                 uint64_t ns)
{
    session->asked = owner->active != 0 ? owner->active : session->party_count;
    session->start = bench_now() + LEAD_NS + session->asked * LEAD_NS_A_PARTY;
    session->end = session->start + ns;
    char command[WORDS_LINE_BYTES] = "";
    words_append(command, sizeof command, "%s start=%" PRIu64 " end=%" PRIu64 " %s", verb,
                 session->start, session->end, owner->load);
    for (unsigned i = 0; i < session->asked; i++) {
        if (!words_send(session->parties[i].fd, command))
            return fail(session, "a party has gone");
    }
    return true;
}

bool session_collect(struct session *session)
{
    for (unsigned i = 0; i < session->asked; i++) {
        struct session_party *party = &session->parties[i];
        if (!await_input(session, party->fd, session->end))
            return false;
        if (!words_receive(party->fd, party->reply))
            return fail(session, "a party has gone");
    }
    return true;
}

static void unbind_process(pid_t process)
{
    char path[sizeof "/proc/4294967295/task"] = "";
    words_append(path, sizeof path, "/proc/%d/task", process);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] != '.')
            host_bind((pid_t)strtol(entry->d_name, NULL, 10), 0, host_cpus());
    }
    if (folder != NULL)
        closedir(folder);
}

/*
 * The scheduler leaves unbound ranks where they are for long, even two on one CPU beside a
 * neighbour that has the other. So that luck does not decide, each turn starts with the ranks
 * spread out.
 */
static bool ask_spread_out(struct session *session, const struct bench_case *owner,
                           const char *verb, uint64_t ns)
{
    for (unsigned i = 0; i < session->party_count; i++)
        host_bind(session->parties[i].thread, i, 1);
    bool has_asked = session_ask(session, owner, verb, ns);
    bench_sleep_until(session->start + LEAD_NS);
    for (unsigned i = 0; i < session->party_count; i++)
        unbind_process(session->parties[i].thread);
    return has_asked;
}

bool session_play(struct session *session, const struct bench_case *owner, const char *verb,
                  uint64_t ns)
{
    bool spreads = session->subject.binding == BIND_NONE && session->subject.inner_ranks == 0;
    return (spreads ? ask_spread_out : session_ask)(session, owner, verb, ns) &&
           session_collect(session);
}

struct tally session_tally(const struct session *session, const char *key)
{
    struct tally tally = {.least = UINT64_MAX};
    for (unsigned i = 0; i < session->asked; i++) {
        if (words_find(session->parties[i].reply, key) == NULL)
            continue;
        uint64_t value = words_number(session->parties[i].reply, key, 0);
        tally.count++;
        tally.sum += value;
        tally.least = value < tally.least ? value : tally.least;
        tally.most = value > tally.most ? value : tally.most;
    }
    return tally;
}
