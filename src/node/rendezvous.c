/*
 * The rendezvous protocol. The leader listens on the name, and then:
 *
 *   1. Each other member connects, and sends a hello with its number and its doorbell.
 *   2. The leader sends each member the memory and all the doorbells. It waits for each message to
 *      be acknowledged, because the kernel limits the descriptors that a user has in flight.
 *   3. In a barrier each member sends the leader a message, and the leader replies once it has all.
 *
 * The memory is a memfd, so it has no name, does not count against /dev/shm, and is freed when the
 * last member exits. If the leader fails, it sends its error to all the others. Any other member
 * that fails just disconnects, so that it can try again.
 */
#include "node/rendezvous.h"

#include "clock/clock.h"
#include "node/socket.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long a leader that has failed stays to send its error to members that connect late. */
#define LINGER_NS (2 * LULL_SECOND)

/* How often a member that is waiting for a connection checks for exit notices. */
#define EXIT_CHECK_NS (200 * LULL_MS)

static const struct lull_bootstrap_message empty_message;

/* `member` may come from another process's hello, and so be out of range. */
static int rank_of(const struct lull_node *node, int member)
{
    bool is_known = node->ranks != NULL && member >= 0 && member < node->count;
    return is_known ? node->ranks[member] : member;
}

static int fail_timed_out(const struct lull_node *node, int member)
{
    return lull_set_error(-ETIMEDOUT, "rank %d had not joined by the deadline",
                          rank_of(node, member));
}

/* Returns `result`. If that reports a closed socket, names `member` in the error message. */
static int name_lost_member(const struct lull_node *node, int result, int member)
{
    if (result == -ECONNRESET) {
        return lull_set_error(result, "rank %d went away while the job was joining",
                              rank_of(node, member));
    }
    return result;
}

/* Returns `error`, which the leader first sends to the members that are connected. */
static int propagate_error(const struct lull_node *node, int error)
{
    bool can_send = node->self == LULL_NODE_LEADER && node->sockets != NULL;
    return can_send ? lull_socket_send_error(node->sockets, node->count, error) : error;
}

/* ---- Step 1: connecting ---- */

/* Fails if one of the first `count` members is not connected and has an exit notice. */
static int check_exit_notices(const struct lull_node *node, const char *group, int count)
{
    for (int member = 0; group != NULL && member < count; member++) {
        if (member != node->self && node->sockets[member] < 0 &&
            lull_exit_notice_exists(group, rank_of(node, member))) {
            return lull_set_error(-ECONNRESET, "rank %d has exited without joining",
                                  rank_of(node, member));
        }
    }
    return 0;
}

/* Returns a new socket. The leader accepts one on `listener`; the others pass -1, and connect. */
static int wait_for_connection(const struct lull_node *node,
                               const struct lull_rendezvous *rendezvous, int listener,
                               uint64_t deadline)
{
    for (;;) {
        uint64_t until = lull_min(deadline, lull_now() + EXIT_CHECK_NS);
        int fd = listener >= 0 ? lull_socket_accept(listener, until)
                               : lull_socket_connect(rendezvous->name, until);
        if (fd != -ETIMEDOUT || until == deadline) {
            return fd;
        }
        int result = check_exit_notices(node, rendezvous->group, listener >= 0 ? node->count : 1);
        if (result < 0) {
            return result;
        }
    }
}

/*
 * Returns the first member that has not connected, or -1. With `recheck`, a member that has since
 * closed its socket counts as missing, because it may have timed out and be about to try again.
 */
static int find_missing_member(struct lull_node *node, bool recheck)
{
    for (int member = 1; member < node->count; member++) {
        if (recheck && node->sockets[member] >= 0 && lull_socket_is_closed(node->sockets[member])) {
            lull_close_fd(&node->sockets[member]);
        }
        if (node->sockets[member] < 0) {
            return member;
        }
    }
    return -1;
}

static int check_hello(const struct lull_node *node, const struct lull_rendezvous *rendezvous,
                       const struct lull_bootstrap_message *hello)
{
    int rank = rank_of(node, hello->member);
    int leader = rank_of(node, LULL_NODE_LEADER);
    if (hello->version != rendezvous->version) {
        return lull_set_error(-EPROTO, "rank %d has wire version %u of lull, and rank %d has %u",
                              rank, hello->version, leader, rendezvous->version);
    }
    if (hello->count != node->count || hello->member < 1 || hello->member >= node->count) {
        return lull_set_error(-EINVAL, "rank %d expects %d ranks, and rank %d expects %d", rank,
                              hello->count, leader, node->count);
    }
    if (node->sockets[hello->member] >= 0 && !lull_socket_is_closed(node->sockets[hello->member])) {
        return lull_set_error(-EEXIST, "two processes are rank %d of this job", rank);
    }
    return 0;
}

/*
 * Reads the hello on a new socket, and keeps or closes the socket. A member whose parameter differs
 * from the leader's is accepted for now, and its hello is copied to `mismatch`.
 */
static int accept_member(struct lull_node *node, const struct lull_rendezvous *rendezvous, int fd,
                         struct lull_bootstrap_message *mismatch, uint64_t deadline)
{
    struct lull_bootstrap_message hello;
    int doorbell = -1;
    int result = lull_socket_receive(fd, &hello, &doorbell, 1, deadline);
    if (result == 0) {
        result = check_hello(node, rendezvous, &hello);
    }
    if (result < 0) {
        lull_socket_send_error(&fd, 1, result);
        close(fd);
        lull_close_fd(&doorbell);
        return result == -ECONNRESET ? 0 : result;
    }
    lull_close_fd(&node->sockets[hello.member]);
    lull_close_fd(&node->doorbells[hello.member]);
    node->sockets[hello.member] = fd;
    node->doorbells[hello.member] = doorbell;
    if (hello.parameter != rendezvous->parameter) {
        *mismatch = hello;
    }
    return 0;
}

/* Sends the error to the members that are connected, and to those that connect within LINGER_NS. */
static void reject_members(struct lull_node *node, int listener, int error, uint64_t deadline)
{
    char message[LULL_ERROR_BYTES];
    (void)snprintf(message, sizeof message, "%s", lull_last_error());
    lull_socket_send_error(node->sockets, node->count, error);
    int informed = 2; /* the leader, and the member that caused the error */
    for (int member = 1; member < node->count; member++) {
        informed += node->sockets[member] >= 0;
    }
    lull_close_fds(node->sockets, node->count);
    deadline = lull_min(deadline, lull_now() + LINGER_NS);
    for (int fd = 0; informed < node->count && fd >= 0; informed++) {
        fd = lull_socket_accept(listener, deadline);
        /* This also restores the error message, which a failed accept has replaced. */
        lull_socket_send_error(&fd, 1, lull_set_error(error, "%s", message));
        if (fd >= 0) {
            close(fd);
        }
    }
}

/* Returns once the leader has a socket and a doorbell for every member. */
static int accept_members(struct lull_node *node, const struct lull_rendezvous *rendezvous,
                          uint64_t deadline)
{
    int listener = lull_socket_listen(rendezvous->name);
    if (listener < 0) {
        return listener;
    }
    struct lull_bootstrap_message mismatch = {.member = LULL_NODE_LEADER};
    int result = 0;
    /* Rechecking costs a system call for each member, so it waits until none is missing. */
    while (result == 0 &&
           (find_missing_member(node, false) >= 0 || find_missing_member(node, true) >= 0)) {
        int fd = wait_for_connection(node, rendezvous, listener, deadline);
        result = fd < 0 ? fd : accept_member(node, rendezvous, fd, &mismatch, deadline);
    }
    if (result < 0 && result != -ETIMEDOUT) {
        reject_members(node, listener, result, deadline);
    }
    close(listener);
    /* A mismatch is reported only now, so that every member is connected and gets the error. */
    if (mismatch.member != LULL_NODE_LEADER) {
        return lull_set_error(-EINVAL, "rank %d has a %s of %llu, and rank %d of %llu",
                              rank_of(node, mismatch.member), rendezvous->parameter_name,
                              (unsigned long long)mismatch.parameter,
                              rank_of(node, LULL_NODE_LEADER),
                              (unsigned long long)rendezvous->parameter);
    }
    return result == -ETIMEDOUT ? fail_timed_out(node, find_missing_member(node, false)) : result;
}

/* ---- Step 2: handing out the memory and the doorbells ---- */

static int send_and_await_ack(int fd, int *fds, size_t count, uint64_t deadline)
{
    struct lull_bootstrap_message ack;
    int result = lull_socket_send(fd, &empty_message, fds, count);
    return result < 0 ? result : lull_socket_receive(fd, &ack, NULL, 0, deadline);
}

static int receive_and_ack(int fd, int *fds, size_t count, uint64_t deadline)
{
    struct lull_bootstrap_message message;
    int result = lull_socket_receive(fd, &message, fds, count, deadline);
    return result < 0 ? result : lull_socket_send(fd, &empty_message, NULL, 0);
}

/* The leader sends the memfd and all the doorbells on the socket, and a follower receives them. */
static int transfer_descriptors(struct lull_node *node, int fd, uint64_t deadline)
{
    int (*transfer)(int, int *, size_t, uint64_t) =
        node->self == LULL_NODE_LEADER ? send_and_await_ack : receive_and_ack;
    int result = transfer(fd, &node->memory_fd, 1, deadline);
    for (int first = 0; result == 0 && first < node->count; first += LULL_SOCKET_MAX_FDS) {
        size_t count = lull_min((size_t)(node->count - first), LULL_SOCKET_MAX_FDS);
        result = transfer(fd, node->doorbells + first, count, deadline);
    }
    return result;
}

static int begin_as_leader(struct lull_node *node, const struct lull_rendezvous *rendezvous,
                           uint64_t deadline)
{
    int result = node->count > 1 ? accept_members(node, rendezvous, deadline) : 0;
    if (result < 0) {
        return result;
    }
    node->memory_fd = memfd_create("lull-job", MFD_CLOEXEC);
    if (node->memory_fd < 0 || fchmod(node->memory_fd, S_IRUSR | S_IWUSR) < 0) {
        return lull_fail_errno("create the job's shared memory");
    }
    result = lull_node_resize(node, node->mapped_bytes);
    result = result < 0 ? result : lull_node_map(node);
    for (int member = 1; result == 0 && member < node->count; member++) {
        result = transfer_descriptors(node, node->sockets[member], deadline);
        result = name_lost_member(node, result, member);
    }
    return result;
}

static int begin_as_follower(struct lull_node *node, const struct lull_rendezvous *rendezvous,
                             uint64_t deadline)
{
    int fd = wait_for_connection(node, rendezvous, -1, deadline);
    if (fd < 0) {
        return fd == -ETIMEDOUT ? fail_timed_out(node, LULL_NODE_LEADER) : fd;
    }
    node->sockets[LULL_NODE_LEADER] = fd;
    const struct lull_bootstrap_message hello = {.version = rendezvous->version,
                                                 .member = node->self,
                                                 .count = node->count,
                                                 .parameter = rendezvous->parameter};
    int result = lull_socket_send(fd, &hello, &node->doorbells[node->self], 1);
    /* The leader sends this doorbell back together with all the others. */
    lull_close_fd(&node->doorbells[node->self]);
    /* A leader that has already closed the socket may have left its error in it. */
    if (result == 0 || result == -ECONNRESET) {
        result = transfer_descriptors(node, fd, deadline);
    }
    if (result == -ETIMEDOUT && lull_now() >= deadline) {
        return lull_set_error(result,
                              "rank %d has joined, but another rank had not by the deadline",
                              rank_of(node, LULL_NODE_LEADER));
    }
    return result < 0 ? result : lull_node_map(node);
}

int lull_rendezvous_begin(struct lull_node *node, const struct lull_rendezvous *rendezvous,
                          uint64_t deadline)
{
    *node = (struct lull_node){
        .self = rendezvous->self, .count = rendezvous->count, .ranks = rendezvous->ranks};
    int result = lull_node_init(node, rendezvous->area_bytes);
    if (result == 0) {
        result = node->self == LULL_NODE_LEADER ? begin_as_leader(node, rendezvous, deadline)
                                                : begin_as_follower(node, rendezvous, deadline);
    }
    if (result < 0) {
        propagate_error(node, result);
        lull_node_close(node);
    }
    return result;
}

int lull_rendezvous_extend_memory(struct lull_node *node, size_t bytes)
{
    int result = lull_node_resize(node, node->mapped_bytes + bytes);
    if (result < 0) {
        return propagate_error(node, result);
    }
    node->extension = lull_node_map_range(node, node->mapped_bytes, bytes);
    if (node->extension == NULL) {
        return propagate_error(node, lull_fail_errno("map the segments of this host's ranks"));
    }
    node->extension_bytes = bytes;
    return 0;
}

/* ---- Step 3: barriers ---- */

int lull_rendezvous_barrier(struct lull_node *node, uint64_t deadline)
{
    if (node->self != LULL_NODE_LEADER) {
        return send_and_await_ack(node->sockets[LULL_NODE_LEADER], NULL, 0, deadline);
    }
    int result = 0;
    for (int member = 1; result == 0 && member < node->count; member++) {
        struct lull_bootstrap_message arrival;
        result = lull_socket_receive(node->sockets[member], &arrival, NULL, 0, deadline);
        result = name_lost_member(node, result, member);
    }
    for (int member = 1; result == 0 && member < node->count; member++) {
        /* Carry on past a member that has died: that is detected later, and the rest are waiting.
         */
        result = lull_socket_send(node->sockets[member], &empty_message, NULL, 0);
        result = result == -ECONNRESET ? 0 : result;
    }
    return result < 0 ? propagate_error(node, result) : 0;
}

int lull_rendezvous_finish(struct lull_node *node, uint64_t deadline)
{
    int result = lull_rendezvous_barrier(node, deadline);
    lull_node_disconnect(node);
    return result;
}
