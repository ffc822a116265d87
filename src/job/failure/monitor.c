/* Connects to other ranks' liveness sockets, and turns what happens on them into failure codes. */
#include "job/failure/monitor.h"

#include "clock/clock.h"
#include "engine/private.h"
#include "job/bootstrap/paths.h"
#include "job/failure/failure.h"
#include "wait/poll.h"

#include <arpa/inet.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* How long to wait for a process of this host to exit once it has closed its sockets. */
#define EXIT_TIMEOUT_NS (200 * LULL_MS)

/* How long the join waits for a connection to a `host_address`, which it can do without. */
#define HOST_CONNECT_NS (3 * LULL_SECOND)

/* The C library of RHEL 8 may lack this. The number is the same on x86-64 and on aarch64. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

enum {
    /*
     * The most ranks that one rank monitors on its own node, and the most on other nodes. Their
     * connections must fit in a listener's accept queue, which holds at least 128.
     */
    MAX_MONITORED = 127,
    /* So many of those on other nodes are monitored over every path, and the rest over one. */
    MONITORED_ON_ALL_PATHS = 8,
    PROBES_PER_TIMEOUT = 8,
    MAX_PROBE_INTERVAL_SECONDS = 4
};

struct connection {
    int fd; /* -1 once it has been closed */
    int rank;
};

struct lull_monitor {
    int epoll_fd;
    pthread_mutex_t mutex; /* guards the connections after the join */
    int count;
    struct connection connections[2 * MAX_MONITORED + MONITORED_ON_ALL_PATHS * LULL_MAX_PATHS];
};

/*
 * Makes the kernel probe an idle connection, and break it after `timeout` without an answer. If
 * `timeout` is 0 the kernel still probes, with the longest timeout that it accepts: a dead rank's
 * reset is sent only once and may be lost, and a probe provokes another.
 */
static bool enable_keepalive(int fd, uint64_t timeout)
{
    const int on = 1;
    uint64_t interval = lull_max(timeout / PROBES_PER_TIMEOUT / LULL_SECOND, 1);
    int seconds = timeout != 0 ? (int)lull_min(interval, MAX_PROBE_INTERVAL_SECONDS)
                               : MAX_PROBE_INTERVAL_SECONDS;
    int milliseconds = timeout != 0 ? (int)(timeout / LULL_MS) : INT_MAX;
    return setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds) == 0;
}

/* Starts a nonblocking connect. Returns the socket, or -1 with errno set. */
static int start_connect(struct lull_monitor *monitor, int rank, const struct sockaddr *address,
                         socklen_t length, uint64_t silence_ns)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) {
        return -1;
    }
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = (uint32_t)monitor->count};
    monitor->connections[monitor->count++] = (struct connection){.fd = fd, .rank = rank};
    bool started = (address->sa_family == AF_UNIX || enable_keepalive(fd, silence_ns)) &&
                   (connect(fd, address, length) == 0 || errno == EINPROGRESS) &&
                   epoll_ctl(monitor->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
    return started ? fd : -1;
}

static void close_connection(struct lull_monitor *monitor, struct connection *connection)
{
    epoll_ctl(monitor->epoll_fd, EPOLL_CTL_DEL, connection->fd, NULL);
    close(connection->fd);
    connection->fd = -1;
}

static int connect_on_node(lull_job *job, int rank)
{
    const char *name = job->directory.peers[rank].liveness_name;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof job->directory.peers->liveness_name);
    memcpy(address.sun_path + 1, name, length);
    if (start_connect(job->monitor, rank, (struct sockaddr *)&address,
                      (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length), 0) >= 0) {
        return 0;
    }
    return errno == ECONNREFUSED
               ? lull_set_error(-ECONNRESET, "rank %d went away while the job was joining", rank)
               : lull_fail_errno("connect to another rank's liveness socket");
}

/* Makes a TCP connection. Returns 0, or the errno after closing the socket again. */
static int connect_to(struct lull_monitor *monitor, int rank,
                      const union lull_socket_address *address, uint64_t silence_ns,
                      uint64_t deadline)
{
    int index = monitor->count;
    struct pollfd pending = {
        .fd = start_connect(monitor, rank, &address->any, sizeof *address, silence_ns),
        .events = POLLOUT};
    int error = pending.fd < 0 ? errno : ETIMEDOUT;
    socklen_t length = sizeof error;
    if (pending.fd >= 0 && lull_poll_descriptors(&pending, 1, deadline) > 0) {
        getsockopt(pending.fd, SOL_SOCKET, SO_ERROR, &error, &length);
    }
    if (error != 0 && monitor->count > index) {
        close_connection(monitor, &monitor->connections[index]);
    }
    return error;
}

/* For a rank whose rails have no IP address. Returns false after leaving the job a warning. */
static bool connect_to_host(lull_job *job, int rank, uint64_t silence_ns, uint64_t deadline)
{
    const struct lull_peer_header *peer = &job->directory.peers[rank];
    int error = peer->host_address.any.sa_family == AF_UNSPEC
                    ? EADDRNOTAVAIL
                    : connect_to(job->monitor, rank, &peer->host_address, silence_ns,
                                 lull_min(deadline, lull_now() + HOST_CONNECT_NS));
    if (error != 0) {
        (void)snprintf(job->network_warning, sizeof job->network_warning,
                       "the job would not notice a dead host: its rails have no IP addresses, and "
                       "a connection to %.*s has failed: %s",
                       LULL_HOST_NAME_BYTES, peer->host_name, strerror(error));
    }
    return error == 0;
}

static int connect_over_rail(lull_job *job, int rank, struct lull_path path, uint64_t silence_ns,
                             uint64_t deadline)
{
    const union lull_socket_address *address =
        &lull_directory_rail(&job->directory, rank, path.other)->liveness_address;
    int error = connect_to(job->monitor, rank, address, silence_ns, deadline);
    if (error == 0) {
        return 0;
    }
    char text[INET6_ADDRSTRLEN];
    inet_ntop(address->any.sa_family,
              address->any.sa_family == AF_INET ? (const void *)&address->v4.sin_addr
                                                : (const void *)&address->v6.sin6_addr,
              text, sizeof text);
    return lull_set_error(-error, "cannot reach rank %d at %s over %s: %s; see LULL_RAILS", rank,
                          text, job->rails[path.own].name, strerror(error));
}

/*
 * Returns the `index`-th peer that `self` monitors in a group of `count`, or -1 after the last. It
 * monitors all the others if it can, and otherwise an evenly spaced subset.
 */
static int monitored_peer(int self, int index, int count)
{
    int64_t others = count - 1;
    int64_t monitored = others < MAX_MONITORED ? others : MAX_MONITORED;
    return index < monitored ? (int)((self + 1 + index * others / monitored) % count) : -1;
}

/* Finds the paths to a rank that end at an IP address, and returns their number. */
static int find_ip_paths(const lull_job *job, int rank, struct lull_path paths[LULL_MAX_PATHS])
{
    int all = lull_directory_paths(&job->directory, job->rank, rank, paths);
    int count = 0;
    for (int path = 0; path < all; path++) {
        const struct lull_rail_info *rail =
            lull_directory_rail(&job->directory, rank, paths[path].other);
        if (rail->liveness_address.any.sa_family != AF_UNSPEC) {
            paths[count++] = paths[path];
        }
    }
    return count;
}

/*
 * One path to a rank is enough to detect its death. The first few ranks get a connection on every
 * path, so that a rail that leads nowhere fails the join, and one that is cut fails the job.
 */
static int connect_to_other_nodes(lull_job *job, uint64_t silence_ns, uint64_t deadline)
{
    int result = 0;
    int rank = 0;
    int remote = 0;
    bool reaches_hosts = true;
    for (int index = 0; result == 0 && (rank = monitored_peer(job->rank, index, job->size)) >= 0;
         index++) {
        if (lull_job_is_local(job, rank)) {
            continue;
        }
        struct lull_path paths[LULL_MAX_PATHS];
        int count = find_ip_paths(job, rank, paths);
        for (int path = 0; result == 0 && path < count; path++) {
            if (remote < MONITORED_ON_ALL_PATHS || path == remote % count) {
                result = connect_over_rail(job, rank, paths[path], silence_ns, deadline);
            }
        }
        if (count == 0 && reaches_hosts) {
            reaches_hosts = connect_to_host(job, rank, silence_ns, deadline);
        }
        remote++;
    }
    return result;
}

static int poll_monitor(lull_source *source, void *arg)
{
    (void)source;
    lull_liveness_check(arg, 0);
    return lull_job_status(arg, NULL);
}

/* There is nothing to arm: an epoll descriptor is readable while any descriptor in its set is. */
static int arm_monitor(void *arg)
{
    (void)arg;
    return 0;
}

int lull_liveness_connect(lull_job *job, uint64_t silence_ns, uint64_t deadline)
{
    if (job->size == 1) {
        return 0;
    }
    struct lull_monitor *monitor = job->monitor = calloc(1, sizeof *monitor);
    if (monitor == NULL) {
        return lull_fail_memory();
    }
    monitor->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    monitor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    int result = monitor->epoll_fd < 0 ? lull_fail_errno("create an epoll descriptor") : 0;
    int member = 0;
    for (int index = 0;
         result == 0 && (member = monitored_peer(job->node.self, index, job->node.count)) >= 0;
         index++) {
        result = connect_on_node(job, job->node.ranks[member]);
    }
    if (result == 0 && job->network != NULL) {
        result = connect_to_other_nodes(job, silence_ns, deadline);
    }
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job liveness",
                                         .arg = job,
                                         .poll = poll_monitor,
                                         .arm = arm_monitor,
                                         .fd = monitor->epoll_fd,
                                         .flags =
                                             LULL_SOURCE_LOW_PRIORITY | LULL_SOURCE_INFREQUENT};
    return result < 0 ? result : lull_source_add(job->engine, &options, NULL);
}

/*
 * Waits for the process at the other end of a Unix socket to exit. A dying process closes its
 * sockets before its parent is notified. If this rank exited in between, the launcher would see it
 * fail first and blame it. On a kernel without pidfds the wait is skipped.
 */
static void wait_for_exit(int fd)
{
    struct ucred peer = {0};
    socklen_t length = sizeof peer;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length);
    struct pollfd process = {.fd = (int)syscall(SYS_pidfd_open, peer.pid, 0), .events = POLLIN};
    if (process.fd >= 0) {
        lull_poll_descriptors(&process, 1, lull_now() + EXIT_TIMEOUT_NS);
        close(process.fd);
    }
}

static bool is_valid_announcement(const lull_job *job, uint64_t code)
{
    enum lull_cause cause = lull_failure_cause(code);
    return code == 0 ||
           (cause != LULL_CAUSE_NONE && cause < LULL_CAUSES && code >> 32 < (uint64_t)job->size);
}

/*
 * Reads and closes a connection that has become readable, with the mutex held. Returns the failure
 * code that it shows, or 0.
 */
static uint64_t read_announcement(lull_job *job, struct connection *connection)
{
    int rank = connection->rank;
    uint64_t code = 0;
    ssize_t length = recv(connection->fd, &code, sizeof code, 0);
    if (length < 0 && errno == EAGAIN) {
        return 0;
    }
    if (length <= 0) {
        bool closed = length == 0 || errno == ECONNRESET;
        int node = (int)lull_min((uint64_t)lull_job_host_of(job, job->rank), UINT16_MAX);
        code = closed ? lull_failure_code(LULL_CAUSE_DIED, rank, 0)
                      : lull_failure_code(LULL_CAUSE_UNREACHABLE, rank, node);
    } else if (length != sizeof code || !is_valid_announcement(job, code)) {
        code = lull_failure_code(LULL_CAUSE_MALFORMED, rank, 0);
    }
    enum lull_cause cause = lull_failure_cause(code);
    if (lull_job_is_local(job, rank) && code >> 32 == (uint64_t)rank &&
        (cause == LULL_CAUSE_DIED || cause == LULL_CAUSE_ABORTED) && !lull_job_has_failed(job)) {
        wait_for_exit(connection->fd);
    }
    close_connection(job->monitor, connection);
    return code;
}

void lull_liveness_check(lull_job *job, uint64_t deadline)
{
    struct lull_monitor *monitor = job->monitor;
    struct pollfd any = {.fd = monitor->epoll_fd, .events = POLLIN};
    if (deadline != 0 && lull_poll_descriptors(&any, 1, deadline) < 0) {
        return;
    }
    struct epoll_event event;
    uint64_t code = 0;
    pthread_mutex_lock(&monitor->mutex);
    /* epoll returns events in the order of their arrival, so the first failure is the cause. */
    while (code == 0 && epoll_wait(monitor->epoll_fd, &event, 1, 0) == 1) {
        code = read_announcement(job, &monitor->connections[event.data.u32]);
    }
    pthread_mutex_unlock(&monitor->mutex);
    if (code != 0) {
        lull_job_fail_with_code(job, code);
    }
}

void lull_monitor_free(struct lull_monitor *monitor)
{
    if (monitor == NULL) {
        return;
    }
    for (int index = 0; index < monitor->count; index++) {
        if (monitor->connections[index].fd >= 0) {
            close(monitor->connections[index].fd);
        }
    }
    if (monitor->epoll_fd >= 0) {
        close(monitor->epoll_fd);
    }
    free(monitor);
}
