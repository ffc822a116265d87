/*
 * The Unix sockets over which members meet. They have abstract names, so no file is left behind,
 * and since anyone can connect to such a name, each end checks the other's user.
 */
#ifndef LULL_HOST_LINK_H
#define LULL_HOST_LINK_H

#include "sys/error.h"

#include <stddef.h>
#include <stdint.h>

/* The kernel's SCM_MAX_FD. */
enum {
    LULL_LINK_MAX_FDS = 253
};

/* Every message. Later versions keep this layout, so that they can be told that they differ. */
struct lull_bootstrap_message {
    uint32_t version;
    int32_t error; /* 0, or why the meeting has failed */
    int32_t self;
    int32_t count;
    uint64_t shape;
    char sentence[LULL_ERROR_BYTES];
};

/* These three return a descriptor. All five return a negative errno with a sentence. */
int lull_link_listen(const char *name);
int lull_link_accept(int listener, uint64_t deadline);
int lull_link_connect(const char *name, uint64_t deadline);

/* These two return -ECONNRESET if the other end has gone, and take that to be the hub. */
int lull_link_send(int link, const struct lull_bootstrap_message *letter, const int *fds,
                   size_t count);

/* Takes exactly `count` descriptors with it, or returns the error that the letter reports. */
int lull_link_receive(int link, struct lull_bootstrap_message *letter, int *fds, size_t count,
                      uint64_t deadline);

bool lull_link_is_broken(int link);

/* Sends the error and the thread's sentence down the links that are open, and keeps both. */
int lull_link_spread_failure(const int *links, int count, int error);

/* These leave -1, and pass over a descriptor that is -1 already. `fds` may be NULL. */
void lull_close_fd(int *fd);
void lull_close_fds(int *fds, int count);

/*
 * A launcher says that a rank of the job with this name has exited by listening on a name made of
 * both, for as long as it keeps the descriptor that the first returns.
 */
int lull_exit_notice_publish(const char *job, int rank);
bool lull_exit_notice_exists(const char *job, int rank);

#endif
