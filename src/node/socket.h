/*
 * The Unix sockets that a node's members use for their rendezvous, and the bootstrap messages that
 * travel over them. The sockets have abstract names, so no file is left behind. Any process can
 * connect to an abstract name, so each end checks that the other belongs to the same user.
 *
 * A call that fails returns a negative errno and sets the thread's error message.
 */
#ifndef LULL_NODE_SOCKET_H
#define LULL_NODE_SOCKET_H

#include "sys/error.h"

#include <stdint.h>

enum {
    /* The most descriptors that one message can carry: the kernel's SCM_MAX_FD. */
    LULL_SOCKET_MAX_FDS = 253
};

/* Later releases must keep this layout, so that a mismatch of versions can be reported. */
struct lull_bootstrap_message {
    uint32_t version;
    int32_t error;  /* 0, or the negative errno with which the rendezvous has failed */
    int32_t member; /* the sender */
    int32_t count;
    uint64_t parameter;
    char error_message[LULL_ERROR_BYTES];
};

/* Each of these returns a descriptor. Connecting waits until somebody listens on the name. */
int lull_socket_listen(const char *name);
int lull_socket_accept(int listener, uint64_t deadline);
int lull_socket_connect(const char *name, uint64_t deadline);

/*
 * Sends a message together with `count` descriptors. If the other end has closed, this and
 * lull_socket_receive() return -ECONNRESET, with an error message that assumes it was the leader.
 */
int lull_socket_send(int fd, const struct lull_bootstrap_message *message, const int *fds,
                     size_t count);

/* Receives a message with exactly `count` descriptors. If it reports an error, returns that. */
int lull_socket_receive(int fd, struct lull_bootstrap_message *message, int *fds, size_t count,
                        uint64_t deadline);

/* Returns whether the other end has closed. */
bool lull_socket_is_closed(int fd);

/*
 * Sends `error` and the thread's error message on each of the sockets that is not -1. Returns
 * `error`, and leaves the error message as it was.
 */
int lull_socket_send_error(const int *sockets, int count, int error);

/* These close each descriptor that is not -1, and set it to -1. `fds` may be NULL. */
void lull_close_fd(int *fd);
void lull_close_fds(int *fds, int count);

/*
 * Exit notices let a rendezvous fail at once when a process exits without joining. The launcher
 * publishes one by listening on a name made of the group's name and the rank. The notice exists
 * for as long as the launcher keeps the returned descriptor open.
 */
int lull_exit_notice_publish(const char *group, int rank);
bool lull_exit_notice_exists(const char *group, int rank);

#endif
