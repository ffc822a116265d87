/*
 * How members meet. Member 0, the hub, listens on the job's name:
 *
 *   1. Each of the others connects, and sends its number and its bell (node/connect.c).
 *   2. The hub sends each the memory and all the bells, and waits for a receipt before it turns to
 *      the next, since the kernel limits the descriptors that a user has in flight.
 *   3. To confirm, each says that it is ready, and then the hub says that all are.
 *
 * The memory is a memfd, so it has no name, does not count against /dev/shm, and goes with the last
 * member. Whatever makes the hub fail, it passes on to the others.
 */
#include "clock/clock.h"
#include "node/connect.h"
#include "node/socket.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct lull_bootstrap_message blank_letter;

static int *allocate_fds(int count)
{
    int *fds = malloc((size_t)count * sizeof *fds);
    for (int index = 0; fds != NULL && index < count; index++) {
        fds[index] = -1;
    }
    return fds;
}

static size_t area_offset(const struct lull_node *host)
{
    return lull_round_to_pages((size_t)host->count * sizeof(struct lull_node_member));
}

static int map_memory(struct lull_node *host)
{
    char *base =
        mmap(NULL, host->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, host->memory, 0);
    if (base == MAP_FAILED) {
        return lull_fail_errno("map the job's shared memory");
    }
    host->members = (struct lull_node_member *)(void *)base;
    host->area = base + area_offset(host);
    return 0;
}

/* Says which member an error of its link is about. */
static int blame(const struct lull_node *host, int error, int member)
{
    if (error == -ECONNRESET) {
        return lull_set_error(error, "rank %d went away while the job was joining",
                              lull_rank_of(host, member));
    }
    return error;
}

/* A guest just leaves, so that it can try again. */
static int fail_meeting(const struct lull_node *host, int error)
{
    return host->self == LULL_HUB ? lull_link_spread_failure(host->links, host->count, error)
                                  : error;
}

static size_t bells_in_letter(const struct lull_node *host, int first)
{
    return (size_t)(host->count - first < LULL_LINK_MAX_FDS ? host->count - first
                                                            : LULL_LINK_MAX_FDS);
}

static int send_with_receipt(int link, const int *fds, size_t count, uint64_t deadline)
{
    struct lull_bootstrap_message receipt;
    int result = lull_link_send(link, &blank_letter, fds, count);
    return result < 0 ? result : lull_link_receive(link, &receipt, NULL, 0, deadline);
}

static int welcome(const struct lull_node *host, int member, uint64_t deadline)
{
    int result = send_with_receipt(host->links[member], &host->memory, 1, deadline);
    for (int first = 0; result == 0 && first < host->count; first += LULL_LINK_MAX_FDS) {
        result = send_with_receipt(host->links[member], host->doorbells + first,
                                   bells_in_letter(host, first), deadline);
    }
    return blame(host, result, member);
}

static int meet_as_hub(struct lull_node *host, const struct lull_rendezvous *meeting,
                       uint64_t deadline)
{
    int result = host->count > 1 ? lull_arrival_gather(host, meeting, deadline) : 0;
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
    for (int member = LULL_HUB + 1; result == 0 && member < host->count; member++) {
        result = welcome(host, member, deadline);
    }
    return result;
}

static int receive_with_receipt(int link, int *fds, size_t count, uint64_t deadline)
{
    struct lull_bootstrap_message letter;
    int result = lull_link_receive(link, &letter, fds, count, deadline);
    return result < 0 ? result : lull_link_send(link, &blank_letter, NULL, 0);
}

static int meet_as_guest(struct lull_node *host, const struct lull_rendezvous *meeting,
                         uint64_t deadline)
{
    int link = lull_arrival_connect(host, meeting, deadline);
    if (link < 0) {
        return link;
    }
    host->links[LULL_HUB] = link;
    const struct lull_bootstrap_message hello = {.version = meeting->version,
                                                 .self = host->self,
                                                 .count = host->count,
                                                 .shape = meeting->shape};
    int result = lull_link_send(link, &hello, &host->doorbells[host->self], 1);
    /* It comes back among the others. */
    lull_close_fd(&host->doorbells[host->self]);
    if (result == 0 || result == -ECONNRESET) {
        result = receive_with_receipt(link, &host->memory, 1, deadline);
    }
    if (result == 0) {
        result = map_memory(host);
    }
    for (int first = 0; result == 0 && first < host->count; first += LULL_LINK_MAX_FDS) {
        result = receive_with_receipt(link, host->doorbells + first, bells_in_letter(host, first),
                                      deadline);
    }
    if (result == -ETIMEDOUT && lull_now() >= deadline) {
        return lull_set_error(result,
                              "rank %d has joined, but another rank had not by the deadline",
                              lull_rank_of(host, LULL_HUB));
    }
    return result;
}

int lull_rendezvous_begin(struct lull_node *host, const struct lull_rendezvous *meeting,
                          uint64_t deadline)
{
    *host = (struct lull_node){.self = meeting->self,
                               .count = meeting->count,
                               .doorbells = allocate_fds(meeting->count),
                               .links = allocate_fds(meeting->count),
                               .memory = -1,
                               .ranks = meeting->ranks};
    host->mapped_bytes = area_offset(host) + lull_round_to_pages(meeting->area_bytes);
    if (host->doorbells == NULL || host->links == NULL) {
        lull_node_close(host);
        return lull_fail_memory();
    }
    int result = 0;
    host->doorbells[host->self] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (host->doorbells[host->self] < 0) {
        result = lull_fail_errno("create an eventfd");
    } else {
        result = (host->self == LULL_HUB ? meet_as_hub : meet_as_guest)(host, meeting, deadline);
    }
    if (result < 0) {
        fail_meeting(host, result);
        lull_node_close(host);
    }
    return result;
}

int lull_rendezvous_barrier(struct lull_node *host, uint64_t deadline)
{
    int result = 0;
    if (host->self != LULL_HUB) {
        result = send_with_receipt(host->links[LULL_HUB], NULL, 0, deadline);
    }
    for (int member = LULL_HUB + 1; host->self == LULL_HUB && result == 0 && member < host->count;
         member++) {
        struct lull_bootstrap_message ready;
        result =
            blame(host, lull_link_receive(host->links[member], &ready, NULL, 0, deadline), member);
    }
    for (int member = LULL_HUB + 1; host->self == LULL_HUB && result == 0 && member < host->count;
         member++) {
        /* One that has gone is found out later, but one that was not told would wait for ever. */
        result = lull_link_send(host->links[member], &blank_letter, NULL, 0);
        result = result == -ECONNRESET ? 0 : result;
    }
    return result < 0 ? fail_meeting(host, result) : 0;
}

int lull_rendezvous_extend_memory(struct lull_node *host, size_t bytes)
{
    void *extension = ftruncate(host->memory, (off_t)(host->mapped_bytes + bytes)) < 0
                          ? MAP_FAILED
                          : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, host->memory,
                                 (off_t)host->mapped_bytes);
    if (extension == MAP_FAILED) {
        return fail_meeting(host, lull_fail_errno("map the segments of this host's ranks"));
    }
    host->extension = extension;
    host->extension_bytes = bytes;
    return 0;
}

int lull_rendezvous_finish(struct lull_node *host, uint64_t deadline)
{
    int result = lull_rendezvous_barrier(host, deadline);
    lull_node_disconnect(host);
    return result;
}

void lull_node_disconnect(struct lull_node *host)
{
    if (host->count > 0) {
        lull_close_fds(host->links, host->count);
        lull_close_fd(&host->memory);
    }
}

void lull_node_close(struct lull_node *host)
{
    if (host->members != NULL) {
        munmap(host->members, host->mapped_bytes);
    }
    if (host->extension != NULL) {
        munmap(host->extension, host->extension_bytes);
    }
    lull_node_disconnect(host);
    lull_close_fds(host->doorbells, host->count);
    free(host->doorbells);
    free(host->links);
    *host = (struct lull_node){0};
}
