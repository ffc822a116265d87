#include "job/bootstrap/paths.h"
#include "job/job.h"

#include "clock/clock.h"
#include "engine/private.h"
#include "wait/poll.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* How long a neighbour may take from closing its sockets to being dead. */
#define DYING_NS (200 * LULL_MS)

enum {
    PROBES_PER_TIMEOUT = 8,
    MOST_PROBE_SECONDS = 4
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct lull_liveness *listening;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* Returns whether there was one. */
static bool close_spare(struct lull_liveness *lifelines)
{
    if (lifelines->listener_count == 0 || lifelines->spare < 0) {
        return false;
    }
    close(lifelines->spare);
    lifelines->spare = -1;
    return true;
}

static void close_listeners(struct lull_liveness *lifelines)
{
    close_spare(lifelines);
    while (lifelines->listener_count > 0) {
        close(lifelines->listeners[--lifelines->listener_count]);
    }
}

/* A child that kept its parent's listeners would hide the parent's death. */
static void let_go_in_child(void)
{
    for (; listening != NULL; listening = listening->next) {
        close_listeners(listening);
    }
    unlock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock, unlock, let_go_in_child);
}

/* Binds to `length` bytes of the address, and replaces the `room` bytes there with the result. */
static int listen_at(struct lull_liveness *lifelines, struct sockaddr *address, socklen_t length,
                     socklen_t room)
{
    lock();
    int result = 0;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, address, length) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, address, &room) < 0) {
        result = lull_fail_errno("listen for the ranks that watch this one");
    }
    if (fd >= 0 && lifelines->listener_count == 0) {
        lifelines->next = listening;
        listening = lifelines;
        lifelines->spare = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (lifelines->spare < 0 && result == 0) {
            result = lull_fail_errno("reserve a descriptor");
        }
    }
    if (fd >= 0) {
        lifelines->listeners[lifelines->listener_count++] = fd;
    }
    unlock();
    return result;
}

int lull_liveness_listen_on_node(struct lull_liveness *lifelines, struct lull_peer_info *info)
{
    /* The kernel picks an abstract name of five digits. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int result = listen_at(lifelines, (struct sockaddr *)&address, sizeof address.sun_family,
                           sizeof address);
    memcpy(info->header.liveness_name, address.sun_path + 1, sizeof info->header.liveness_name - 1);
    return result;
}

int lull_liveness_listen_on_rails(struct lull_liveness *lifelines, struct lull_peer_info *info,
                                  bool needs_every_rail)
{
    int result = 0;
    for (int rail = 0; result == 0 && rail < info->header.rail_count; rail++) {
        union lull_socket_address *address = &info->rails[rail].liveness_address;
        if (address->any.sa_family != AF_UNSPEC) {
            result = listen_at(lifelines, &address->any, sizeof *address, sizeof *address);
        } else if (needs_every_rail) {
            result = lull_fail(-ENOTSUP, "a silence timeout needs rails that have IP addresses");
        }
    }
    return result;
}

/*
 * The kernel probes an idle connection, and ends it once no answer has come for the timeout. With
 * none it still probes, for as long as it can be told to: a reset is sent once and may be lost, and
 * a probe draws another.
 */
static bool probe_while_idle(int fd, uint64_t timeout)
{
    const int on = 1;
    uint64_t share = lull_max(timeout / PROBES_PER_TIMEOUT / LULL_SECOND, 1);
    int seconds = timeout != 0 ? (int)lull_min(share, MOST_PROBE_SECONDS) : MOST_PROBE_SECONDS;
    int milliseconds = timeout != 0 ? (int)(timeout / LULL_MS) : INT_MAX;
    return setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds) == 0;
}

/* Starts to connect. Returns the socket, or -1 with errno. */
static int dial(struct lull_liveness *lifelines, int rank, const struct sockaddr *address,
                socklen_t length, uint64_t silence_ns)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) {
        return -1;
    }
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = (uint32_t)lifelines->line_count};
    lifelines->lines[lifelines->line_count++] = (struct lull_lifeline){.fd = fd, .rank = rank};
    bool dialled = (address->sa_family == AF_UNIX || probe_while_idle(fd, silence_ns)) &&
                   (connect(fd, address, length) == 0 || errno == EINPROGRESS) &&
                   epoll_ctl(lifelines->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
    return dialled ? fd : -1;
}

static int watch_neighbour(lull_job *job, int rank)
{
    const char *name = job->directory.peers[rank].liveness_name;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof job->directory.peers->liveness_name);
    memcpy(address.sun_path + 1, name, length);
    if (dial(&job->lifelines, rank, (struct sockaddr *)&address,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length), 0) >= 0) {
        return 0;
    }
    return errno == ECONNREFUSED
               ? lull_set_error(-ECONNRESET, "rank %d went away while the job was joining", rank)
               : lull_fail_errno("watch another rank");
}

static int watch_over_rail(lull_job *job, int rank, struct lull_path path, uint64_t silence_ns,
                           uint64_t deadline)
{
    const union lull_socket_address *address =
        &lull_directory_rail(&job->directory, rank, path.other)->liveness_address;
    if (address->any.sa_family == AF_UNSPEC) {
        return 0;
    }
    struct pollfd line = {
        .fd = dial(&job->lifelines, rank, &address->any, sizeof *address, silence_ns),
        .events = POLLOUT};
    int error = line.fd < 0 ? errno : ETIMEDOUT;
    socklen_t length = sizeof error;
    if (line.fd >= 0 && lull_poll_descriptors(&line, 1, deadline) > 0) {
        getsockopt(line.fd, SOL_SOCKET, SO_ERROR, &error, &length);
    }
    if (error == 0) {
        return 0;
    }
    char text[INET6_ADDRSTRLEN];
    inet_ntop(address->any.sa_family,
              address->any.sa_family == AF_INET ? (const void *)&address->v4.sin_addr
                                                : (const void *)&address->v6.sin6_addr,
              text, sizeof text);
    return lull_set_error(-error, "cannot reach rank %d at %s over %s: %s; see LULL_RAILS", rank,
                          text, job->network->rails[path.own].name, strerror(error));
}

/* The `index`-th that a party watches among `count`: all the others, or an even spread of them. */
static int watched_by(int self, int index, int count)
{
    int64_t others = count - 1;
    int64_t watched = others < LULL_MOST_WATCHED ? others : LULL_MOST_WATCHED;
    return index < watched ? (int)((self + 1 + index * others / watched) % count) : -1;
}

static int watch_other_hosts(lull_job *job, uint64_t silence_ns, uint64_t deadline)
{
    int result = 0;
    int rank = 0;
    /* Any one path tells of a death, but a rail that leads nowhere should fail the join. */
    bool every_path = true;
    for (int index = 0; result == 0 && (rank = watched_by(job->rank, index, job->size)) >= 0;
         index++) {
        struct lull_path paths[LULL_MAX_PATHS];
        int count = lull_job_is_local(job, rank)
                        ? 0
                        : lull_directory_paths(&job->directory, job->rank, rank, paths);
        for (int path = 0; result == 0 && path < count; path++) {
            if (every_path || path == index % count) {
                result = watch_over_rail(job, rank, paths[path], silence_ns, deadline);
            }
        }
        every_path = every_path && (count == 0 || silence_ns != 0);
    }
    return result;
}

static int poll_lifelines(lull_source *source, void *arg)
{
    (void)source;
    lull_liveness_check(arg, 0);
    return lull_job_status(arg, NULL);
}

/* An epoll set is readable for as long as any of its descriptors is. */
static int arm_lifelines(void *arg)
{
    (void)arg;
    return 0;
}

int lull_liveness_connect(lull_job *job, uint64_t silence_ns, uint64_t deadline)
{
    struct lull_liveness *lifelines = &job->lifelines;
    if (job->size == 1) {
        return 0;
    }
    lifelines->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (lifelines->epoll < 0) {
        return lull_fail_errno("create an epoll descriptor");
    }
    lifelines->is_watching = true;
    lifelines->lines = calloc(LULL_MOST_WATCHED * (1 + LULL_MAX_PATHS), sizeof *lifelines->lines);
    if (lifelines->lines == NULL) {
        return lull_fail_memory();
    }
    int result = 0;
    int member = 0;
    for (int index = 0;
         result == 0 && (member = watched_by(job->node.self, index, job->node.count)) >= 0;
         index++) {
        result = watch_neighbour(job, job->node.ranks[member]);
    }
    if (result == 0 && job->network != NULL) {
        result = watch_other_hosts(job, silence_ns, deadline);
    }
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job lifelines",
                                         .arg = job,
                                         .poll = poll_lifelines,
                                         .arm = arm_lifelines,
                                         .fd = lifelines->epoll,
                                         .flags =
                                             LULL_SOURCE_LOW_PRIORITY | LULL_SOURCE_INFREQUENT};
    return result < 0 ? result : lull_source_add(job->engine, &options, NULL);
}

/*
 * A process closes its sockets before its parent hears of its end. A neighbour that gave up in
 * between would be the first that the launcher sees fail, and would be blamed. This is a courtesy,
 * which a kernel without pidfds goes without.
 */
static void let_die(int fd)
{
    struct ucred peer = {0};
    socklen_t length = sizeof peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length);
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, peer.pid, 0), .events = POLLIN};
    if (process.fd >= 0) {
        lull_poll_descriptors(&process, 1, lull_now() + DYING_NS);
        close(process.fd);
    }
}

/* Under the mutex. Ends a lifeline that has signalled, and returns its verdict or 0. */
static uint64_t read_last_word(lull_job *job, struct lull_lifeline *line)
{
    uint64_t word = 0;
    ssize_t length = recv(line->fd, &word, sizeof word, 0);
    if (length < 0 && errno == EAGAIN) {
        return 0;
    }
    if (length <= 0) {
        bool closed = length == 0 || errno == ECONNRESET;
        word = lull_failure_code(closed ? LULL_CAUSE_DIED : LULL_CAUSE_UNREACHABLE, line->rank, 0);
    } else if (length != sizeof word ||
               (word != 0 && !lull_failure_code_is_valid(word, job->size))) {
        word = lull_failure_code(LULL_CAUSE_MALFORMED, line->rank, 0);
    }
    enum lull_cause cause = lull_failure_cause(word);
    if (lull_job_is_local(job, line->rank) && word >> 32 == (uint64_t)line->rank &&
        (cause == LULL_CAUSE_DIED || cause == LULL_CAUSE_ABORTED) && !lull_job_has_failed(job)) {
        let_die(line->fd);
    }
    epoll_ctl(job->lifelines.epoll, EPOLL_CTL_DEL, line->fd, NULL);
    close(line->fd);
    line->fd = -1;
    return word;
}

/* The set gives its events in the order in which they came, so the first is the cause. */
void lull_liveness_check(lull_job *job, uint64_t deadline)
{
    struct lull_liveness *lifelines = &job->lifelines;
    struct pollfd any = {.fd = lifelines->epoll, .events = POLLIN};
    if (deadline != 0 && lull_poll_descriptors(&any, 1, deadline) < 0) {
        return;
    }
    struct epoll_event event;
    uint64_t verdict = 0;
    lock();
    while (verdict == 0 && epoll_wait(lifelines->epoll, &event, 1, 0) == 1) {
        verdict = read_last_word(job, &lifelines->lines[event.data.u32]);
    }
    unlock();
    if (verdict != 0) {
        lull_job_fail_with_code(job, verdict);
    }
}

void lull_liveness_announce(struct lull_liveness *lifelines, uint64_t word)
{
    lock();
    for (int index = 0; !lifelines->has_spoken && index < lifelines->listener_count; index++) {
        int watcher = 0;
        while ((watcher = accept4(lifelines->listeners[index], NULL, NULL,
                                  SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0 ||
               errno == ECONNABORTED ||
               ((errno == EMFILE || errno == ENFILE) && close_spare(lifelines))) {
            if (watcher >= 0) {
                send(watcher, &word, sizeof word, MSG_NOSIGNAL);
                close(watcher);
            }
        }
    }
    lifelines->has_spoken = true;
    unlock();
}

void lull_liveness_close(struct lull_liveness *lifelines)
{
    lock();
    for (struct lull_liveness **link = &listening; *link != NULL; link = &(*link)->next) {
        if (*link == lifelines) {
            *link = lifelines->next;
            break;
        }
    }
    close_listeners(lifelines);
    unlock();
    for (int index = 0; index < lifelines->line_count; index++) {
        if (lifelines->lines[index].fd >= 0) {
            close(lifelines->lines[index].fd);
        }
    }
    if (lifelines->is_watching) {
        close(lifelines->epoll);
    }
    free(lifelines->lines);
}
