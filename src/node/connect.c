#include "node/connect.h"

#include "clock/clock.h"
#include "node/socket.h"

#include <stdio.h>
#include <unistd.h>

/* How long a hub that has failed stays to tell the members that have not connected yet. */
#define LINGER_NS (2 * LULL_SECOND)

/* How often a member that waits for another asks whether that one has exited. */
#define EXIT_CHECK_NS (200 * LULL_MS)

/* The first member that the hub still waits for, or LULL_HUB. One that gave up may try again. */
static int find_missing(struct lull_node *host, bool recheck)
{
    for (int member = LULL_HUB + 1; member < host->count; member++) {
        if (recheck && host->links[member] >= 0 && lull_link_is_broken(host->links[member])) {
            lull_close_fd(&host->links[member]);
        }
        if (host->links[member] < 0) {
            return member;
        }
    }
    return LULL_HUB;
}

static int check_hello(struct lull_node *host, const struct lull_rendezvous *meeting,
                       const struct lull_bootstrap_message *hello)
{
    if (hello->version != meeting->version) {
        return lull_set_error(-EPROTO, "rank %d has wire version %u of lull, and rank %d has %u",
                              lull_rank_of(host, hello->self), hello->version,
                              lull_rank_of(host, LULL_HUB), meeting->version);
    }
    if (hello->count != host->count || hello->self <= LULL_HUB || hello->self >= host->count) {
        return lull_set_error(-EINVAL, "rank %d expects %d ranks, and rank %d expects %d",
                              lull_rank_of(host, hello->self), hello->count,
                              lull_rank_of(host, LULL_HUB), host->count);
    }
    if (host->links[hello->self] >= 0 && !lull_link_is_broken(host->links[hello->self])) {
        return lull_set_error(-EEXIST, "two processes are rank %d of this job",
                              lull_rank_of(host, hello->self));
    }
    return 0;
}

/* Takes one connection. `odd` keeps the greeting of a member with another shape. */
static int admit(struct lull_node *host, const struct lull_rendezvous *meeting, int link,
                 struct lull_bootstrap_message *odd, uint64_t deadline)
{
    struct lull_bootstrap_message hello;
    int bell = -1;
    int result = lull_link_receive(link, &hello, &bell, 1, deadline);
    if (result == 0) {
        result = check_hello(host, meeting, &hello);
    }
    if (result < 0) {
        lull_link_spread_failure(&link, 1, result);
        close(link);
        lull_close_fd(&bell);
        return result == -ECONNRESET ? 0 : result;
    }
    lull_close_fd(&host->links[hello.self]);
    lull_close_fd(&host->doorbells[hello.self]);
    host->links[hello.self] = link;
    host->doorbells[hello.self] = bell;
    if (hello.shape != meeting->shape) {
        *odd = hello;
    }
    return 0;
}

/* Returns an error if the launcher says that one of the first `members` will never connect. */
static int check_for_exits(const struct lull_node *host, const struct lull_rendezvous *meeting,
                           int members)
{
    for (int member = LULL_HUB; meeting->job != NULL && member < members; member++) {
        if (member != host->self && host->links[member] < 0 &&
            lull_exit_notice_exists(meeting->job, lull_rank_of(host, member))) {
            return lull_set_error(-ECONNRESET, "rank %d has exited without joining",
                                  lull_rank_of(host, member));
        }
    }
    return 0;
}

/* The hub accepts a link at its listener, and a guest, which passes -1, connects to the hub. */
static int await_link(const struct lull_node *host, const struct lull_rendezvous *meeting,
                      int listener, uint64_t deadline)
{
    for (;;) {
        uint64_t until = lull_min(deadline, lull_now() + EXIT_CHECK_NS);
        int link = listener >= 0 ? lull_link_accept(listener, until)
                                 : lull_link_connect(meeting->name, until);
        if (link != -ETIMEDOUT || until == deadline) {
            return link;
        }
        int result = check_for_exits(host, meeting, listener >= 0 ? host->count : LULL_HUB + 1);
        if (result < 0) {
            return result;
        }
    }
}

/* Passes the error on to those that are here, and for a while to those that are still to come. */
static int turn_away(struct lull_node *host, int listener, int error, uint64_t deadline)
{
    char sentence[LULL_ERROR_BYTES];
    (void)snprintf(sentence, sizeof sentence, "%s", lull_last_error());
    lull_link_spread_failure(host->links, host->count, error);
    int told = 2; /* the hub, and the member that was refused */
    for (int member = LULL_HUB + 1; member < host->count; member++) {
        told += host->links[member] >= 0;
    }
    lull_close_fds(host->links, host->count);
    deadline = lull_min(deadline, lull_now() + LINGER_NS);
    for (int link = 0; told < host->count && link >= 0; told++) {
        link = lull_link_accept(listener, deadline);
        lull_link_spread_failure(&link, 1, lull_set_error(error, "%s", sentence));
        if (link >= 0) {
            close(link);
        }
    }
    return lull_set_error(error, "%s", sentence);
}

int lull_arrival_gather(struct lull_node *host, const struct lull_rendezvous *meeting,
                        uint64_t deadline)
{
    int listener = lull_link_listen(meeting->name);
    if (listener < 0) {
        return listener;
    }
    struct lull_bootstrap_message odd = {.self = LULL_HUB};
    int result = 0;
    while (result == 0 &&
           (find_missing(host, false) != LULL_HUB || find_missing(host, true) != LULL_HUB)) {
        int link = await_link(host, meeting, listener, deadline);
        result = link < 0 ? link : admit(host, meeting, link, &odd, deadline);
    }
    if (result < 0 && result != -ETIMEDOUT) {
        turn_away(host, listener, result, deadline);
    }
    close(listener);
    /* Reported only now, so that every member hears of it. */
    if (odd.self != LULL_HUB) {
        return lull_set_error(-EINVAL, "rank %d has a %s of %llu, and rank %d of %llu",
                              lull_rank_of(host, odd.self), meeting->shape_name,
                              (unsigned long long)odd.shape, lull_rank_of(host, LULL_HUB),
                              (unsigned long long)meeting->shape);
    }
    if (result == -ETIMEDOUT) {
        return lull_set_error(result, "rank %d had not joined by the deadline",
                              lull_rank_of(host, find_missing(host, false)));
    }
    return result;
}

int lull_arrival_connect(const struct lull_node *host, const struct lull_rendezvous *meeting,
                         uint64_t deadline)
{
    int link = await_link(host, meeting, -1, deadline);
    if (link == -ETIMEDOUT) {
        return lull_set_error(link, "rank %d had not joined by the deadline",
                              lull_rank_of(host, LULL_HUB));
    }
    return link;
}
