/* The memory and the descriptors that a member holds, from the rendezvous until it closes. */
#include "node/node.h"

#include "node/socket.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static int *allocate_fds(int count)
{
    int *fds = malloc((size_t)count * sizeof *fds);
    for (int index = 0; fds != NULL && index < count; index++) {
        fds[index] = -1;
    }
    return fds;
}

static size_t area_offset(const struct lull_node *node)
{
    return lull_round_to_pages((size_t)node->count * sizeof(struct lull_node_member));
}

int lull_node_init(struct lull_node *node, size_t area_bytes)
{
    node->memory_fd = -1;
    node->mapped_bytes = area_offset(node) + lull_round_to_pages(area_bytes);
    node->doorbells = allocate_fds(node->count);
    node->sockets = allocate_fds(node->count);
    if (node->doorbells == NULL || node->sockets == NULL) {
        return lull_fail_memory();
    }
    node->doorbells[node->self] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return node->doorbells[node->self] < 0 ? lull_fail_errno("create an eventfd") : 0;
}

int lull_node_resize(const struct lull_node *node, size_t bytes)
{
    /* The limit on files holds for a memfd too, and the kernel would answer with SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
        return lull_set_error(-EFBIG,
                              "the queues and segments of this host's ranks take %zu KiB of shared "
                              "memory, and `ulimit -f` allows %llu KiB",
                              bytes >> 10, (unsigned long long)limit.rlim_cur >> 10);
    }
    return ftruncate(node->memory_fd, (off_t)bytes) < 0
               ? lull_fail_errno("set the size of the job's shared memory")
               : 0;
}

void *lull_node_map_range(const struct lull_node *node, size_t offset, size_t bytes)
{
    void *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, node->memory_fd, (off_t)offset);
    if (memory == MAP_FAILED) {
        return NULL;
    }
    /* To write a core dump, the kernel would allocate every page that no member has touched. */
    madvise(memory, bytes, MADV_DONTDUMP);
    return memory;
}

int lull_node_map(struct lull_node *node)
{
    node->members = lull_node_map_range(node, 0, node->mapped_bytes);
    if (node->members == NULL) {
        return lull_fail_errno("map the job's shared memory");
    }
    node->area = (char *)node->members + area_offset(node);
    return 0;
}

void lull_node_disconnect(struct lull_node *node)
{
    if (node->count > 0) {
        lull_close_fds(node->sockets, node->count);
        lull_close_fd(&node->memory_fd);
    }
}

void lull_node_close(struct lull_node *node)
{
    if (node->members != NULL) {
        munmap(node->members, node->mapped_bytes);
    }
    if (node->extension != NULL) {
        munmap(node->extension, node->extension_bytes);
    }
    lull_node_disconnect(node);
    lull_close_fds(node->doorbells, node->count);
    free(node->doorbells);
    free(node->sockets);
    *node = (struct lull_node){0};
}
