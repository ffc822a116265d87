/*
 * How members meet. Member 0, the hub, listens on the job's name:
 *
 *   1. Each of the others connects, and sends its number and its bell.
 *   2. The hub sends each the memory and all the bells, and waits for a receipt before it turns to
 *      the next, since the kernel limits the descriptors that a user has in flight.
 *   3. To confirm, each says that it is ready, and then the hub says that all are.
 *
 * The memory is a memfd, so it has no name, does not count against /dev/shm, and goes with the last
 * member. Whatever makes the hub fail, it passes on to the others.
 */
#include "clock/clock.h"
#include "host/host.h"
#include "host/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HUB = 0
};

/* How long a hub that has failed stays to tell the members that have not connected yet. */
#define LINGER_NS (2 * LULL_SECOND)

/* How often a member that waits for another asks whether that one has exited. */
#define EXIT_CHECK_NS (200 * LULL_MS)

static const struct lull_letter blank_letter;

static void close_fd(int *fd)
{
    if (*fd >= 0) {
        close(*fd);
        *fd = -1;
    }
}

static void close_all(int *fds, int count)
{
    for (int index = 0; fds != NULL && index < count; index++) {
        close_fd(&fds[index]);
    }
}

static int *allocate_fds(int count)
{
    int *fds = malloc((size_t)count * sizeof *fds);
    for (int index = 0; fds != NULL && index < count; index++) {
        fds[index] = -1;
    }
    return fds;
}

static size_t area_offset(const struct lull_host *host)
{
    return lull_round_to_pages((size_t)host->count * sizeof(struct lull_member));
}

static int rank_of(const struct lull_host *host, int member)
{
    return host->ranks != NULL && member >= 0 && member < host->count ? host->ranks[member]
                                                                      : member;
}

static int map_memory(struct lull_host *host)
{
    char *base =
        mmap(NULL, host->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, host->memory, 0);
    if (base == MAP_FAILED) {
        return lull_fail_errno("map the job's shared memory");
    }
    host->members = (struct lull_member *)(void *)base;
    host->area = base + area_offset(host);
    return 0;
}

/* Says which member an error of its link is about. */
static int blame(const struct lull_host *host, int error, int member)
{
    if (error == -ECONNRESET) {
        return lull_set_error(error, "rank %d went away while the job was joining",
                              rank_of(host, member));
    }
    return error;
}

/* Sends the error and the thread's sentence down the links that are open, and keeps both. */
static int spread_failure(const int *links, int count, int error)
{
    struct lull_letter letter = {.error = error};
    (void)snprintf(letter.sentence, sizeof letter.sentence, "%s", lull_last_error());
    for (int index = 0; index < count; index++) {
        if (links[index] >= 0) {
            lull_link_send(links[index], &letter, NULL, 0);
        }
    }
    return lull_set_error(error, "%s", letter.sentence);
}

/* A guest just leaves, so that it can try again. */
static int fail_meeting(const struct lull_host *host, int error)
{
    return host->self == HUB ? spread_failure(host->links, host->count, error) : error;
}

/* The first member that the hub still waits for, or HUB. One that gave up may try again. */
static int find_missing(struct lull_host *host, bool recheck)
{
    for (int member = HUB + 1; member < host->count; member++) {
        if (recheck && host->links[member] >= 0 && lull_link_is_broken(host->links[member])) {
            close_fd(&host->links[member]);
        }
        if (host->links[member] < 0) {
            return member;
        }
    }
    return HUB;
}

static int check_hello(struct lull_host *host, const struct lull_meeting *meeting,
                       const struct lull_letter *hello)
{
    if (hello->version != meeting->version) {
        return lull_set_error(-EPROTO, "rank %d has wire version %u of lull, and rank %d has %u",
                              rank_of(host, hello->self), hello->version, rank_of(host, HUB),
                              meeting->version);
    }
    if (hello->count != host->count || hello->self <= HUB || hello->self >= host->count) {
        return lull_set_error(-EINVAL, "rank %d expects %d ranks, and rank %d expects %d",
                              rank_of(host, hello->self), hello->count, rank_of(host, HUB),
                              host->count);
    }
    if (host->links[hello->self] >= 0 && !lull_link_is_broken(host->links[hello->self])) {
        return lull_set_error(-EEXIST, "two processes are rank %d of this job",
                              rank_of(host, hello->self));
    }
    return 0;
}

/* Takes one connection. `odd` keeps the greeting of a member with another shape. */
static int admit(struct lull_host *host, const struct lull_meeting *meeting, int link,
                 struct lull_letter *odd, uint64_t deadline)
{
    struct lull_letter hello;
    int bell = -1;
    int result = lull_link_receive(link, &hello, &bell, 1, deadline);
    if (result == 0) {
        result = check_hello(host, meeting, &hello);
    }
    if (result < 0) {
        spread_failure(&link, 1, result);
        close(link);
        close_fd(&bell);
        return result == -ECONNRESET ? 0 : result;
    }
    close_fd(&host->links[hello.self]);
    close_fd(&host->bells[hello.self]);
    host->links[hello.self] = link;
    host->bells[hello.self] = bell;
    if (hello.shape != meeting->shape) {
        *odd = hello;
    }
    return 0;
}

/* Returns an error if the launcher says that one of the first `members` will never connect. */
static int check_for_exits(const struct lull_host *host, const struct lull_meeting *meeting,
                           int members)
{
    for (int member = HUB; meeting->job != NULL && member < members; member++) {
        if (member != host->self && host->links[member] < 0 &&
            lull_link_has_exited(meeting->job, rank_of(host, member))) {
            return lull_set_error(-ECONNRESET, "rank %d has exited without joining",
                                  rank_of(host, member));
        }
    }
    return 0;
}

/* The hub accepts a link at its listener, and a guest, which passes -1, connects to the hub. */
static int await_link(const struct lull_host *host, const struct lull_meeting *meeting,
                      int listener, uint64_t deadline)
{
    for (;;) {
        uint64_t until = lull_min(deadline, lull_now() + EXIT_CHECK_NS);
        int link = listener >= 0 ? lull_link_accept(listener, until)
                                 : lull_link_connect(meeting->name, until);
        if (link != -ETIMEDOUT || until == deadline) {
            return link;
        }
        int result = check_for_exits(host, meeting, listener >= 0 ? host->count : HUB + 1);
        if (result < 0) {
            return result;
        }
    }
}

/* Passes the error on to those that are here, and for a while to those that are still to come. */
static int turn_away(struct lull_host *host, int listener, int error, uint64_t deadline)
{
    char sentence[LULL_SENTENCE_BYTES];
    (void)snprintf(sentence, sizeof sentence, "%s", lull_last_error());
    spread_failure(host->links, host->count, error);
    int told = 2; /* the hub, and the member that was refused */
    for (int member = HUB + 1; member < host->count; member++) {
        told += host->links[member] >= 0;
    }
    close_all(host->links, host->count);
    deadline = lull_min(deadline, lull_now() + LINGER_NS);
    for (int link = 0; told < host->count && link >= 0; told++) {
        link = lull_link_accept(listener, deadline);
        spread_failure(&link, 1, lull_set_error(error, "%s", sentence));
        if (link >= 0) {
            close(link);
        }
    }
    return lull_set_error(error, "%s", sentence);
}

static int gather(struct lull_host *host, const struct lull_meeting *meeting, uint64_t deadline)
{
    int listener = lull_link_listen(meeting->name);
    if (listener < 0) {
        return listener;
    }
    struct lull_letter odd = {.self = HUB};
    int result = 0;
    while (result == 0 && (find_missing(host, false) != HUB || find_missing(host, true) != HUB)) {
        int link = await_link(host, meeting, listener, deadline);
        result = link < 0 ? link : admit(host, meeting, link, &odd, deadline);
    }
    if (result < 0 && result != -ETIMEDOUT) {
        turn_away(host, listener, result, deadline);
    }
    close(listener);
    /* Reported only now, so that every member hears of it. */
    if (odd.self != HUB) {
        return lull_set_error(-EINVAL, "rank %d has a %s of %llu, and rank %d of %llu",
                              rank_of(host, odd.self), meeting->shape_name,
                              (unsigned long long)odd.shape, rank_of(host, HUB),
                              (unsigned long long)meeting->shape);
    }
    if (result == -ETIMEDOUT) {
        return lull_set_error(result, "rank %d had not joined by the deadline",
                              rank_of(host, find_missing(host, false)));
    }
    return result;
}

static size_t bells_in_letter(const struct lull_host *host, int first)
{
    return (size_t)(host->count - first < LULL_LINK_MAX_FDS ? host->count - first
                                                            : LULL_LINK_MAX_FDS);
}

static int send_with_receipt(int link, const int *fds, size_t count, uint64_t deadline)
{
    struct lull_letter receipt;
    int result = lull_link_send(link, &blank_letter, fds, count);
    return result < 0 ? result : lull_link_receive(link, &receipt, NULL, 0, deadline);
}

static int welcome(const struct lull_host *host, int member, uint64_t deadline)
{
    int result = send_with_receipt(host->links[member], &host->memory, 1, deadline);
    for (int first = 0; result == 0 && first < host->count; first += LULL_LINK_MAX_FDS) {
        result = send_with_receipt(host->links[member], host->bells + first,
                                   bells_in_letter(host, first), deadline);
    }
    return blame(host, result, member);
}

static int meet_as_hub(struct lull_host *host, const struct lull_meeting *meeting,
                       uint64_t deadline)
{
    int result = host->count > 1 ? gather(host, meeting, deadline) : 0;
    if (result < 0) {
        return result;
    }
    host->memory = memfd_create("lull-job", MFD_CLOEXEC);
    if (host->memory < 0 || fchmod(host->memory, S_IRUSR | S_IWUSR) < 0 ||
        ftruncate(host->memory, (off_t)host->mapped_bytes) < 0) {
        result = lull_fail_errno("create the job's shared memory");
    } else {
        result = map_memory(host);
    }
    for (int member = HUB + 1; result == 0 && member < host->count; member++) {
        result = welcome(host, member, deadline);
    }
    return result;
}

static int receive_with_receipt(int link, int *fds, size_t count, uint64_t deadline)
{
    struct lull_letter letter;
    int result = lull_link_receive(link, &letter, fds, count, deadline);
    return result < 0 ? result : lull_link_send(link, &blank_letter, NULL, 0);
}

static int meet_as_guest(struct lull_host *host, const struct lull_meeting *meeting,
                         uint64_t deadline)
{
    int link = await_link(host, meeting, -1, deadline);
    if (link < 0) {
        return link == -ETIMEDOUT ? lull_set_error(link, "rank %d had not joined by the deadline",
                                                   rank_of(host, HUB))
                                  : link;
    }
    host->links[HUB] = link;
    const struct lull_letter hello = {.version = meeting->version,
                                      .self = host->self,
                                      .count = host->count,
                                      .shape = meeting->shape};
    int result = lull_link_send(link, &hello, &host->bells[host->self], 1);
    /* It comes back among the others. */
    close_fd(&host->bells[host->self]);
    if (result == 0 || result == -ECONNRESET) {
        result = receive_with_receipt(link, &host->memory, 1, deadline);
    }
    if (result == 0) {
        result = map_memory(host);
    }
    for (int first = 0; result == 0 && first < host->count; first += LULL_LINK_MAX_FDS) {
        result =
            receive_with_receipt(link, host->bells + first, bells_in_letter(host, first), deadline);
    }
    if (result == -ETIMEDOUT && lull_now() >= deadline) {
        return lull_set_error(result,
                              "rank %d has joined, but another rank had not by the deadline",
                              rank_of(host, HUB));
    }
    return result;
}

int lull_host_meet(struct lull_host *host, const struct lull_meeting *meeting, uint64_t deadline)
{
    *host = (struct lull_host){.self = meeting->self,
                               .count = meeting->count,
                               .bells = allocate_fds(meeting->count),
                               .links = allocate_fds(meeting->count),
                               .memory = -1,
                               .ranks = meeting->ranks};
    host->mapped_bytes = area_offset(host) + lull_round_to_pages(meeting->area_bytes);
    if (host->bells == NULL || host->links == NULL) {
        lull_host_close(host);
        return lull_fail_memory();
    }
    int result = 0;
    host->bells[host->self] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (host->bells[host->self] < 0) {
        result = lull_fail_errno("create an eventfd");
    } else {
        result = (host->self == HUB ? meet_as_hub : meet_as_guest)(host, meeting, deadline);
    }
    if (result < 0) {
        fail_meeting(host, result);
        lull_host_close(host);
    }
    return result;
}

int lull_host_sync(struct lull_host *host, uint64_t deadline)
{
    int result = 0;
    if (host->self != HUB) {
        result = send_with_receipt(host->links[HUB], NULL, 0, deadline);
    }
    for (int member = HUB + 1; host->self == HUB && result == 0 && member < host->count; member++) {
        struct lull_letter ready;
        result =
            blame(host, lull_link_receive(host->links[member], &ready, NULL, 0, deadline), member);
    }
    for (int member = HUB + 1; host->self == HUB && result == 0 && member < host->count; member++) {
        /* One that has gone is found out later, but one that was not told would wait for ever. */
        result = lull_link_send(host->links[member], &blank_letter, NULL, 0);
        result = result == -ECONNRESET ? 0 : result;
    }
    return result < 0 ? fail_meeting(host, result) : 0;
}

int lull_host_extend(struct lull_host *host, size_t bytes)
{
    void *annex = ftruncate(host->memory, (off_t)(host->mapped_bytes + bytes)) < 0
                      ? MAP_FAILED
                      : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, host->memory,
                             (off_t)host->mapped_bytes);
    if (annex == MAP_FAILED) {
        return fail_meeting(host, lull_fail_errno("map the segments of this host's ranks"));
    }
    host->annex = annex;
    host->annex_bytes = bytes;
    return 0;
}

int lull_host_confirm(struct lull_host *host, uint64_t deadline)
{
    int result = lull_host_sync(host, deadline);
    lull_host_hang_up(host);
    return result;
}

void lull_host_hang_up(struct lull_host *host)
{
    if (host->count > 0) {
        close_all(host->links, host->count);
        close_fd(&host->memory);
    }
}

void lull_host_close(struct lull_host *host)
{
    if (host->members != NULL) {
        munmap(host->members, host->mapped_bytes);
    }
    if (host->annex != NULL) {
        munmap(host->annex, host->annex_bytes);
    }
    lull_host_hang_up(host);
    close_all(host->bells, host->count);
    free(host->bells);
    free(host->links);
    *host = (struct lull_host){0};
}
