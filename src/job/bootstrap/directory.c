#include "job/bootstrap/directory.h"

#include "node/host.h"

#include <stdlib.h>
#include <string.h>

static size_t entries_bytes(size_t ranks)
{
    return lull_round_to_pages(ranks * sizeof(struct lull_entry_head));
}

static size_t handlers_bytes(size_t ranks)
{
    return lull_round_to_pages(ranks * LULL_HANDLER_WORDS * sizeof(uint64_t));
}

size_t lull_directory_bytes(int ranks)
{
    return entries_bytes((size_t)ranks) + handlers_bytes((size_t)ranks) +
           lull_round_to_pages((size_t)ranks * LULL_MAX_RAILS * sizeof(struct lull_rail_entry));
}

void lull_directory_init(struct lull_directory *directory, void *memory, int ranks)
{
    char *handlers = (char *)memory + entries_bytes((size_t)ranks);
    directory->ranks = (size_t)ranks;
    directory->entries = memory;
    directory->handlers = (void *)handlers;
    directory->rails = (void *)(handlers + handlers_bytes((size_t)ranks));
}

int lull_card_check(const struct lull_card *card, size_t size, int rank,
                    const struct lull_card *own, int own_rank)
{
    const struct lull_entry_head *head = &card->head;
    if (size >= sizeof head->version && head->version != own->head.version) {
        return lull_set_error(-EPROTO, "rank %d has wire version %u of lull, and rank %d has %u",
                              rank, head->version, own_rank, own->head.version);
    }
    if (size < offsetof(struct lull_card, rails) || head->rail_count < 0 ||
        head->rail_count > LULL_MAX_RAILS || size != lull_card_bytes(card) || head->error > 0 ||
        head->leader < 0 || head->leader > rank || head->segment_size > LULL_MAX_SEGMENT_SIZE) {
        return lull_set_error(-EPROTO, "what rank %d says of itself is malformed", rank);
    }
    if (head->error < 0) {
        return lull_set_error(head->error, "rank %d cannot join: %.*s", rank,
                              (int)sizeof card->sentence, card->sentence);
    }
    if (head->queue_size != own->head.queue_size) {
        return lull_set_error(-EINVAL, "rank %d has a queue size of %llu, and rank %d of %llu",
                              rank, (unsigned long long)head->queue_size, own_rank,
                              (unsigned long long)own->head.queue_size);
    }
    return 0;
}

void lull_directory_store(struct lull_directory *directory, int rank, const struct lull_card *card)
{
    directory->entries[rank] = card->head;
    for (size_t word = 0; word < LULL_HANDLER_WORDS; word++) {
        if (card->handlers[word] != 0) {
            directory->handlers[word * directory->ranks + (size_t)rank] = card->handlers[word];
        }
    }
    for (size_t rail = 0; rail < (size_t)card->head.rail_count; rail++) {
        directory->rails[rail * directory->ranks + (size_t)rank] = card->rails[rail];
    }
}

int lull_directory_index(struct lull_directory *directory)
{
    int ranks = (int)directory->ranks;
    int *members = calloc(directory->ranks, sizeof *members);
    directory->places = calloc(directory->ranks, sizeof *directory->places);
    directory->leaders = calloc(directory->ranks, sizeof *directory->leaders);
    if (members == NULL || directory->places == NULL || directory->leaders == NULL) {
        free(members);
        return lull_fail_memory();
    }
    for (int rank = 0; rank < ranks; rank++) {
        int leader = directory->entries[rank].leader;
        int host = leader == rank ? directory->host_count++ : directory->places[leader].host;
        if (leader == rank) {
            directory->leaders[host] = rank;
        }
        directory->places[rank] = (struct lull_residence){.host = host, .member = members[host]++};
    }
    free(members);
    return 0;
}

void lull_directory_free(struct lull_directory *directory)
{
    free(directory->places);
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
