#include "node/socket.h"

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
    int error; /* of the last connect */
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(LULL_LINK_MAX_FDS * sizeof(int))];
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

static bool peer_is_same_user(int link)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 && peer.uid == geteuid();
}

static int await_input(int fd, uint64_t deadline)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    return lull_poll_descriptors(&input, 1, deadline);
}

int lull_link_listen(const char *name)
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

int lull_link_accept(int listener, uint64_t deadline)
{
    for (;;) {
        int result = await_input(listener, deadline);
        if (result < 0) {
            return result;
        }
        int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (link >= 0 && peer_is_same_user(link)) {
            return link;
        }
        if (link >= 0) {
            close(link);
        } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            return lull_fail_errno("accept another rank");
        }
        if (lull_now() > deadline) {
            return lull_fail(-ETIMEDOUT, "only other users have connected");
        }
    }
}

/* Nobody listens yet, or the listener's queue is full: nothing signals the end of either. */
static bool connect_has_ended(void *arg)
{
    struct endpoint *endpoint = arg;
    bool connected =
        connect(endpoint->fd, (struct sockaddr *)&endpoint->address, endpoint->length) == 0;
    endpoint->error = connected ? 0 : errno;
    return endpoint->error != ECONNREFUSED && endpoint->error != EAGAIN && endpoint->error != EINTR;
}

int lull_link_connect(const char *name, uint64_t deadline)
{
    struct endpoint endpoint;
    int result = open_endpoint(&endpoint, name);
    if (result < 0) {
        return result;
    }
    result = lull_poll_until(connect_has_ended, &endpoint, deadline);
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

static int fail_as_gone(void)
{
    return lull_fail(-ECONNRESET, "the host's first rank went away while the job was joining");
}

/* A link never holds more than two letters, so there is always room. */
int lull_link_send(int link, const struct lull_bootstrap_message *letter, const int *fds,
                   size_t count)
{
    union control control = {0};
    struct iovec body = {.iov_base = (void *)letter, .iov_len = sizeof *letter};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (count > 0) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
    }
    if (sendmsg(link, &message, MSG_NOSIGNAL) >= 0) {
        return 0;
    }
    return errno == EPIPE || errno == ECONNRESET ? fail_as_gone()
                                                 : lull_fail_errno("write to another rank");
}

static int judge(const struct msghdr *message, ssize_t length,
                 struct lull_bootstrap_message *letter, bool has_its_fds)
{
    if (length == 0) {
        return fail_as_gone();
    }
    if (length != sizeof *letter || letter->error > 0) {
        return lull_fail(-EPROTO, "a process that is no rank of this job has connected");
    }
    if (letter->error < 0) {
        return lull_set_error(letter->error, "%.*s", (int)sizeof letter->sentence,
                              letter->sentence);
    }
    if ((message->msg_flags & MSG_CTRUNC) != 0) {
        return lull_fail(-EMFILE, "too many open files: a rank needs two for each rank on its "
                                  "host, so raise `ulimit -n`");
    }
    return has_its_fds ? 0 : lull_fail(-EPROTO, "another rank sent the wrong descriptors");
}

int lull_link_receive(int link, struct lull_bootstrap_message *letter, int *fds, size_t count,
                      uint64_t deadline)
{
    union control control;
    struct iovec body = {.iov_base = letter, .iov_len = sizeof *letter};
    struct msghdr message;
    ssize_t length = -1;
    while (length < 0) {
        int result = await_input(link, deadline);
        if (result < 0) {
            return result;
        }
        message = (struct msghdr){.msg_iov = &body,
                                  .msg_iovlen = 1,
                                  .msg_control = &control,
                                  .msg_controllen = sizeof control};
        length = recvmsg(link, &message, MSG_CMSG_CLOEXEC);
        /* A reset is reported once, and a last letter that says why may lie behind it. */
        if (length < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNRESET) {
            return lull_fail_errno("read from another rank");
        }
    }
    int received[LULL_LINK_MAX_FDS];
    size_t got = 0;
    if (CMSG_FIRSTHDR(&message) != NULL && control.header.cmsg_type == SCM_RIGHTS) {
        got = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        got = got < LULL_LINK_MAX_FDS ? got : LULL_LINK_MAX_FDS;
        memcpy(received, CMSG_DATA(&control.header), got * sizeof(int));
    }
    int result = judge(&message, length, letter, got == count);
    for (size_t index = 0; index < got; index++) {
        if (result == 0) {
            fds[index] = received[index];
        } else {
            close(received[index]);
        }
    }
    return result;
}

static const char *name_exit(char name[NAME_BYTES], const char *job, int rank)
{
    (void)snprintf(name, NAME_BYTES, "exited/%d/%s", rank, job);
    return name;
}

int lull_exit_notice_publish(const char *job, int rank)
{
    char name[NAME_BYTES];
    return lull_link_listen(name_exit(name, job, rank));
}

bool lull_exit_notice_exists(const char *job, int rank)
{
    char name[NAME_BYTES];
    int link = lull_link_connect(name_exit(name, job, rank), 0);
    return link >= 0 && close(link) == 0;
}

bool lull_link_is_broken(int link)
{
    struct pollfd state = {.fd = link};
    return lull_poll_descriptors(&state, 1, 0) > 0;
}

int lull_link_spread_failure(const int *links, int count, int error)
{
    struct lull_bootstrap_message letter = {.error = error};
    (void)snprintf(letter.sentence, sizeof letter.sentence, "%s", lull_last_error());
    for (int index = 0; index < count; index++) {
        if (links[index] >= 0) {
            lull_link_send(links[index], &letter, NULL, 0);
        }
    }
    return lull_set_error(error, "%s", letter.sentence);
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
