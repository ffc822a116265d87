/* Checking peer info, and storing it in the directory. */
#include "job/bootstrap/directory.h"

#include "node/node.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(LULL_MAX_HOST_RANKS <= LULL_NODE_MAX_MEMBERS, "a node holds all ranks of a host");

/* The shared memory holds the headers, the handlers and the rails, each starting on a page. */
static size_t handlers_offset(size_t ranks)
{
    return lull_round_to_pages(ranks * sizeof(struct lull_peer_header));
}

static size_t rails_offset(size_t ranks)
{
    return handlers_offset(ranks) +
           lull_round_to_pages(ranks * LULL_HANDLER_WORDS * sizeof(uint64_t));
}

size_t lull_directory_bytes(int ranks)
{
    return rails_offset((size_t)ranks) +
           lull_round_to_pages((size_t)ranks * LULL_MAX_RAILS * sizeof(struct lull_rail_info));
}

void lull_directory_init(struct lull_directory *directory, void *memory, int ranks)
{
    directory->ranks = (size_t)ranks;
    directory->peers = memory;
    directory->handlers = (void *)((char *)memory + handlers_offset(directory->ranks));
    directory->rails = (void *)((char *)memory + rails_offset(directory->ranks));
}

int lull_peer_info_check(const struct lull_peer_info *info, size_t size, int rank,
                         const struct lull_peer_info *own, int own_rank)
{
    const struct lull_peer_header *header = &info->header;
    if (size >= sizeof header->version && header->version != own->header.version) {
        return lull_set_error(-EPROTO, "rank %d has wire version %u of lull, and rank %d has %u",
                              rank, header->version, own_rank, own->header.version);
    }
    if (size < offsetof(struct lull_peer_info, rails) || header->rail_count < 0 ||
        header->rail_count > LULL_MAX_RAILS || size != lull_peer_info_bytes(info) ||
        header->error > 0 || header->leader < 0 || header->leader > rank ||
        header->segment_size > LULL_MAX_SEGMENT_SIZE || header->handler_count > LULL_MAX_HANDLERS) {
        return lull_set_error(-EPROTO, "the peer info of rank %d is malformed", rank);
    }
    if (header->error < 0) {
        return lull_set_error(header->error, "rank %d cannot join: %.*s", rank,
                              (int)sizeof info->error_message, info->error_message);
    }
    if (header->queue_size != own->header.queue_size) {
        return lull_set_error(-EINVAL, "rank %d has a queue size of %llu, and rank %d of %llu",
                              rank, (unsigned long long)header->queue_size, own_rank,
                              (unsigned long long)own->header.queue_size);
    }
    return 0;
}

void lull_directory_store(struct lull_directory *directory, int rank,
                          const struct lull_peer_info *info)
{
    directory->peers[rank] = info->header;
    for (size_t word = 0; word < LULL_HANDLER_WORDS; word++) {
        if (info->handlers[word] != 0) {
            directory->handlers[word * directory->ranks + (size_t)rank] = info->handlers[word];
        }
    }
    for (size_t rail = 0; rail < (size_t)info->header.rail_count; rail++) {
        directory->rails[rail * directory->ranks + (size_t)rank] = info->rails[rail];
    }
}

int lull_directory_index(struct lull_directory *directory)
{
    int ranks = (int)directory->ranks;
    int *member_counts = calloc(directory->ranks, sizeof *member_counts);
    directory->locations = calloc(directory->ranks, sizeof *directory->locations);
    directory->leaders = calloc(directory->ranks, sizeof *directory->leaders);
    if (member_counts == NULL || directory->locations == NULL || directory->leaders == NULL) {
        free(member_counts);
        return lull_fail_memory();
    }
    for (int rank = 0; rank < ranks; rank++) {
        int leader = directory->peers[rank].leader;
        int node = leader == rank ? directory->node_count++ : directory->locations[leader].node;
        if (leader == rank) {
            directory->leaders[node] = rank;
        }
        directory->locations[rank] =
            (struct lull_location){.node = node, .member = member_counts[node]++};
    }
    free(member_counts);
    return 0;
}

void lull_directory_free(struct lull_directory *directory)
{
    free(directory->locations);
    free(directory->leaders);
}

uint32_t lull_hash(uint32_t hash, const void *bytes, size_t size)
{
    const uint32_t basis = 2166136261U;
    const uint32_t prime = 16777619U;
    hash ^= basis;
    for (size_t index = 0; index < size; index++) {
        hash = (hash ^ ((const unsigned char *)bytes)[index]) * prime;
    }
    return hash;
}
