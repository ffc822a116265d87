/* The memory and the descriptors that a member holds, from the rendezvous until it closes. */
#include "node/node.h"

#include "node/socket.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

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

int lull_node_map(struct lull_node *node)
{
    char *base =
        mmap(NULL, node->mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, node->memory_fd, 0);
    if (base == MAP_FAILED) {
        return lull_fail_errno("map the job's shared memory");
    }
    node->members = (struct lull_node_member *)(void *)base;
    node->area = base + area_offset(node);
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
