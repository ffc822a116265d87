/* Finds the ranks of this host, and implements the launcher's interface, with all-gathers alone. */
#include "job/bootstrap/allgather.h"

#include "sys/nanoseconds.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* What each rank says first. Later releases must keep this layout, to find a mismatch of versions.
 */
struct introduction {
    uint64_t host[2]; /* equal for the ranks that can share memory */
    uint64_t nonce;   /* a random number, of which the host's first rank's names the rendezvous */
    int64_t rank;
};

/* Gathers `size` bytes from every rank into `gathered`, in place of what that held. */
static int gather(struct lull_placement *placement, const void *input, size_t size,
                  uint64_t deadline)
{
    struct lull_allgather *allgather = &placement->allgather;
    free(allgather->gathered);
    allgather->gathered = calloc((size_t)placement->size, size);
    allgather->stride = size;
    return allgather->gathered != NULL
               ? allgather->run(placement, input, allgather->gathered, size, deadline)
               : lull_fail_memory();
}

static int publish(struct lull_placement *placement, const struct lull_peer_info *info,
                   uint64_t deadline)
{
    /* Peer info is usually less than half of its largest size, so the ranks first agree on that. */
    uint32_t size = (uint32_t)lull_peer_info_bytes(info);
    int result = gather(placement, &size, sizeof size, deadline);
    for (int rank = 0; result == 0 && rank < placement->size; rank++) {
        size = (uint32_t)lull_max(size, ((const uint32_t *)placement->allgather.gathered)[rank]);
    }
    return result < 0 ? result : gather(placement, info, lull_min(size, sizeof *info), deadline);
}

static int lookup(struct lull_placement *placement, int rank, struct lull_peer_info *info)
{
    size_t stride = placement->allgather.stride;
    memcpy(info, (char *)placement->allgather.gathered + (size_t)rank * stride, stride);
    return (int)lull_min(lull_peer_info_bytes(info), stride);
}

static int confirm(struct lull_placement *placement, uint64_t deadline)
{
    return gather(placement, "", 1, deadline);
}

static void abort_job(struct lull_placement *placement, int status)
{
    if (placement->allgather.abort != NULL) {
        placement->allgather.abort(status);
    }
}

static void free_gathered(struct lull_placement *placement)
{
    free(placement->allgather.gathered);
}

static const struct lull_launcher launcher = {.publish = publish,
                                              .lookup = lookup,
                                              .confirm = confirm,
                                              .abort = abort_job,
                                              .close = free_gathered};

/*
 * A rendezvous needs one kernel, one network namespace and one user. The host's name tells apart
 * virtual machines that were cloned while running, and machines without /proc.
 */
static void identify_host(uint64_t host[2])
{
    char name[HOST_NAME_MAX + 1] = "";
    char boot[sizeof "01234567-89ab-cdef-0123-456789abcdef"] = "";
    struct stat network = {0};
    gethostname(name, sizeof name - 1);
    stat("/proc/self/ns/net", &network);
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd >= 0 ? read(fd, boot, sizeof boot) : 0;
    if (fd >= 0) {
        close(fd);
    }
    host[0] = (uint64_t)lull_hash(0, name, strlen(name)) << 32 |
              lull_hash(0, boot, length > 0 ? (size_t)length : 0);
    host[1] = (uint64_t)geteuid() << 32 ^ network.st_ino;
}

static int find_local_ranks(struct lull_placement *placement, const struct introduction *own)
{
    const struct introduction *all = placement->allgather.gathered;
    placement->local_ranks =
        calloc(lull_min((size_t)placement->size, LULL_MAX_HOST_RANKS), sizeof(int));
    if (placement->local_ranks == NULL) {
        return lull_fail_memory();
    }
    for (int rank = 0; rank < placement->size; rank++) {
        if (all[rank].rank != rank || (rank == placement->rank && all[rank].nonce != own->nonce)) {
            return lull_set_error(-EINVAL, "the all-gather has not put rank %d's bytes in place %d",
                                  rank, rank);
        }
        if (memcmp(all[rank].host, own->host, sizeof own->host) != 0) {
            continue;
        }
        if (placement->local_count == LULL_MAX_HOST_RANKS) {
            return lull_set_error(-EINVAL, "this host has more ranks than the limit, which is %d",
                                  LULL_MAX_HOST_RANKS);
        }
        placement->local_index += rank < placement->rank;
        placement->local_ranks[placement->local_count++] = rank;
    }
    (void)snprintf(placement->name, sizeof placement->name, "gathered/%016llx",
                   (unsigned long long)all[placement->local_ranks[0]].nonce);
    return 0;
}

int lull_allgather_place(struct lull_placement *placement, uint64_t deadline)
{
    struct introduction own = {.rank = placement->rank};
    placement->launcher = &launcher;
    identify_host(own.host);
    if (getrandom(&own.nonce, sizeof own.nonce, 0) < 0) {
        return lull_fail_errno("get random bytes");
    }
    int result = gather(placement, &own, sizeof own, deadline);
    return result < 0 ? result : find_local_ranks(placement, &own);
}

static int call_user(struct lull_placement *placement, const void *input, void *output, size_t size,
                     uint64_t deadline)
{
    (void)deadline;
    const lull_job_options *options = placement->allgather.options;
    int result = options->allgather(input, output, size, options->allgather_arg);
    return result == 0 ? 0
                       : lull_set_error(result < 0 ? result : -EIO,
                                        "the `allgather` of the job's options returned %d", result);
}

int lull_allgather_place_with(struct lull_placement *placement, const lull_job_options *options,
                              uint64_t deadline)
{
    if (options->rank < 0 || options->rank >= options->rank_count) {
        return lull_set_error(-EINVAL, "rank is %d, but must be from 0 to below rank_count, %d",
                              options->rank, options->rank_count);
    }
    placement->rank = options->rank;
    placement->size = options->rank_count;
    placement->allgather = (struct lull_allgather){.run = call_user, .options = options};
    return lull_allgather_place(placement, deadline);
}
