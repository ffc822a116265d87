/*
 * How the kernel reports a rank's death. A rank listens on a Unix socket, and on a TCP socket on
 * each rail, and those that watch it connect. It does not accept them, so they wait in the kernel's
 * queue whether it runs or is stopped, and the kernel resets them when it ends. Only the kernels
 * talk meanwhile, and nobody wakes. libfabric cannot do this: its reliable endpoints hide a lost
 * connection, and then try for ever to make it again.
 *
 * A rank that leaves or learns of a failure accepts its watchers and gives each a last word: 0, or
 * the verdict. So a verdict spreads, and a rank that follows a dead one out is not blamed for it.
 */
#ifndef LULL_JOB_LIFELINE_H
#define LULL_JOB_LIFELINE_H

#include "job/bootstrap/directory.h"

#include <pthread.h>

enum {
    /* How many ranks one watches on its host, and how many beyond. A listener queues at least 128.
     */
    LULL_MOST_WATCHED = 127
};

struct lull_lifeline {
    int fd; /* -1 once it has ended */
    int rank;
};

/* All zeroes has nothing to close. */
struct lull_liveness {
    int listeners[1 + LULL_MAX_RAILS];
    int listener_count;
    int spare; /* while there are listeners: a descriptor to give up for the last word, or -1 */
    struct lull_liveness *next; /* of those in the process that have listeners */
    bool is_watching;
    int epoll;
    /* Under the mutex of lifeline.c, after the join. */
    struct lull_lifeline *lines;
    int line_count;
    bool has_spoken;
};

/* These two put the listeners' addresses on the card. */
int lull_liveness_listen_on_node(struct lull_liveness *lifelines, struct lull_peer_info *info);
int lull_liveness_listen_on_rails(struct lull_liveness *lifelines, struct lull_peer_info *info,
                                  bool needs_every_rail);

/* Once the directory is complete. It adds a source that calls lull_liveness_check(). */
int lull_liveness_connect(lull_job *job, uint64_t silence_ns, uint64_t deadline);

/* Fails the job if a lifeline has ended badly, or does by the deadline. From any thread. */
void lull_liveness_check(lull_job *job, uint64_t deadline);

/* Gives the watchers the last word, unless they have had one. From any thread. */
void lull_liveness_announce(struct lull_liveness *lifelines, uint64_t word);

void lull_liveness_close(struct lull_liveness *lifelines);

#endif
