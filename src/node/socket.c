/* Abstract Unix sockets that carry bootstrap messages and descriptors. */
#include "node/socket.h"

#include "sys/nanoseconds.h"
#include "wait/poll.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    NAME_BYTES = 81
};

struct endpoint {
    int fd;
    struct sockaddr_un address;
    socklen_t length;
    int error; /* the errno of the last attempt to connect, or 0 */
};

/* Room for the ancillary data of one message, suitably aligned. */
union control {
    struct cmsghdr cmsg;
    char bytes[CMSG_SPACE(LULL_SOCKET_MAX_FDS * sizeof(int))];
};

static int open_endpoint(struct endpoint *endpoint, const char *name)
{
    *endpoint = (struct endpoint){.address.sun_family = AF_UNIX};
    char *abstract = endpoint->address.sun_path + 1;
    (void)snprintf(abstract, sizeof endpoint->address.sun_path - 1, "lull/%u/%s", geteuid(), name);
    endpoint->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(abstract));
    endpoint->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return endpoint->fd < 0 ? lull_fail_errno("create a Unix socket") : 0;
}

static bool peer_is_same_user(int fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

static int wait_for_input(int fd, uint64_t deadline)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    return lull_poll_descriptors(&input, 1, deadline);
}

int lull_socket_listen(const char *name)
{
    struct endpoint endpoint;
    int result = open_endpoint(&endpoint, name);
    if (result < 0) {
        return result;
    }
    if (bind(endpoint.fd, (struct sockaddr *)&endpoint.address, endpoint.length) < 0 ||
        listen(endpoint.fd, SOMAXCONN) < 0) {
        result = errno == EADDRINUSE
                     ? lull_fail(-EADDRINUSE, "another process is already rank 0 of this job")
                     : lull_fail_errno("listen for the other ranks");
        close(endpoint.fd);
        return result;
    }
    return endpoint.fd;
}

int lull_socket_accept(int listener, uint64_t deadline)
{
    for (;;) {
        int result = wait_for_input(listener, deadline);
        if (result < 0) {
            return result;
        }
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0 && peer_is_same_user(fd)) {
            return fd;
        }
        if (fd >= 0) {
            close(fd);
        } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            return lull_fail_errno("accept another rank");
        }
        if (lull_now() > deadline) {
            return lull_fail(-ETIMEDOUT, "only other users have connected");
        }
    }
}

/*
 * Returns false if the attempt should be repeated, because nobody is listening yet or the
 * listener's queue is full. The kernel signals the end of neither, so the caller polls.
 */
static bool try_connect(void *arg)
{
    struct endpoint *endpoint = arg;
    bool connected =
        connect(endpoint->fd, (struct sockaddr *)&endpoint->address, endpoint->length) == 0;
    endpoint->error = connected ? 0 : errno;
    return endpoint->error != ECONNREFUSED && endpoint->error != EAGAIN && endpoint->error != EINTR;
}

int lull_socket_connect(const char *name, uint64_t deadline)
{
    struct endpoint endpoint;
    int result = open_endpoint(&endpoint, name);
    if (result < 0) {
        return result;
    }
    result = lull_poll_until(try_connect, &endpoint, deadline);
    if (result == 0 && endpoint.error != 0) {
        errno = endpoint.error;
        result = lull_fail_errno("connect to the host's first rank");
    } else if (result == 0 && !peer_is_same_user(endpoint.fd)) {
        result = lull_fail(-EACCES, "another user's process holds this job's name");
    }
    if (result < 0) {
        close(endpoint.fd);
        return result;
    }
    return endpoint.fd;
}

static int fail_leader_closed(void)
{
    return lull_fail(-ECONNRESET, "the host's first rank went away while the job was joining");
}

/* A socket never holds more than two messages, so a send never has to wait for room. */
int lull_socket_send(int fd, const struct lull_bootstrap_message *message, const int *fds,
                     size_t count)
{
    union control control = {0};
    struct iovec body = {.iov_base = (void *)message, .iov_len = sizeof *message};
    struct msghdr header = {.msg_iov = &body, .msg_iovlen = 1};
    if (count > 0) {
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(count * sizeof(int));
        control.cmsg.cmsg_level = SOL_SOCKET;
        control.cmsg.cmsg_type = SCM_RIGHTS;
        control.cmsg.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(CMSG_DATA(&control.cmsg), fds, count * sizeof(int));
    }
    if (sendmsg(fd, &header, MSG_NOSIGNAL) >= 0) {
        return 0;
    }
    return errno == EPIPE || errno == ECONNRESET ? fail_leader_closed()
                                                 : lull_fail_errno("write to another rank");
}

static int check_received(const struct msghdr *header, ssize_t length,
                          struct lull_bootstrap_message *message, bool has_expected_fds)
{
    if (length == 0) {
        return fail_leader_closed();
    }
    if (length != sizeof *message || message->error > 0) {
        return lull_fail(-EPROTO, "a process that is not a rank of this job has connected");
    }
    if (message->error < 0) {
        return lull_set_error(message->error, "%.*s", (int)sizeof message->error_message,
                              message->error_message);
    }
    if ((header->msg_flags & MSG_CTRUNC) != 0) {
        return lull_fail(-EMFILE, "too many open files: a rank needs two for each rank on its "
                                  "host, so raise `ulimit -n`");
    }
    return has_expected_fds ? 0 : lull_fail(-EPROTO, "another rank sent the wrong descriptors");
}

int lull_socket_receive(int fd, struct lull_bootstrap_message *message, int *fds, size_t count,
                        uint64_t deadline)
{
    union control control;
    struct iovec body = {.iov_base = message, .iov_len = sizeof *message};
    struct msghdr header;
    ssize_t length = -1;
    while (length < 0) {
        int result = wait_for_input(fd, deadline);
        if (result < 0) {
            return result;
        }
        header = (struct msghdr){.msg_iov = &body,
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        length = recvmsg(fd, &header, MSG_CMSG_CLOEXEC);
        /* A reset is reported only once, and the other end's error may be queued behind it. */
        if (length < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNRESET) {
            return lull_fail_errno("read from another rank");
        }
    }
    int received[LULL_SOCKET_MAX_FDS];
    size_t received_count = 0;
    if (CMSG_FIRSTHDR(&header) != NULL && control.cmsg.cmsg_type == SCM_RIGHTS) {
        size_t bytes = control.cmsg.cmsg_len - CMSG_LEN(0);
        received_count = lull_min(bytes / sizeof(int), LULL_SOCKET_MAX_FDS);
        memcpy(received, CMSG_DATA(&control.cmsg), received_count * sizeof(int));
    }
    int result = check_received(&header, length, message, received_count == count);
    for (size_t index = 0; index < received_count; index++) {
        if (result == 0) {
            fds[index] = received[index];
        } else {
            close(received[index]);
        }
    }
    return result;
}

static const char *exit_notice_name(char name[NAME_BYTES], const char *group, int rank)
{
    (void)snprintf(name, NAME_BYTES, "exited/%d/%s", rank, group);
    return name;
}

int lull_exit_notice_publish(const char *group, int rank)
{
    char name[NAME_BYTES];
    return lull_socket_listen(exit_notice_name(name, group, rank));
}

bool lull_exit_notice_exists(const char *group, int rank)
{
    char name[NAME_BYTES];
    int fd = lull_socket_connect(exit_notice_name(name, group, rank), 0);
    return fd >= 0 && close(fd) == 0;
}

bool lull_socket_is_closed(int fd)
{
    struct pollfd state = {.fd = fd};
    return lull_poll_descriptors(&state, 1, 0) > 0;
}

int lull_socket_send_error(const int *sockets, int count, int error)
{
    struct lull_bootstrap_message message = {.error = error};
    (void)snprintf(message.error_message, sizeof message.error_message, "%s", lull_last_error());
    for (int index = 0; index < count; index++) {
        if (sockets[index] >= 0) {
            lull_socket_send(sockets[index], &message, NULL, 0);
        }
    }
    return lull_set_error(error, "%s", message.error_message);
}

void lull_close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

void lull_close_fds(int *fds, int count)
{
    for (int index = 0; fds != NULL && index < count; index++) {
        lull_close_fd(&fds[index]);
    }
}
