#include "table.h"

#include "memory.h"

#include <pthread.h>
#include <string.h>

enum {
    SHARD_COUNT = 64, /* so that threads seldom want the same lock */
    FIRST_BUCKET_COUNT = 16
};

struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct entry **buckets;
    size_t bucket_count; /* a power of two */
    size_t entry_count;
};

struct table {
    struct shard shards[SHARD_COUNT];
};

/* FNV-1a, with a last round that spreads the final bytes over the whole word. */
uint64_t table_hash(const char *word, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)word[i]) * UINT64_C(0x100000001b3);
    return (hash ^ (hash >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
}

static struct entry **bucket_of(const struct shard *shard, uint64_t hash)
{
    return &shard->buckets[(hash / SHARD_COUNT) & (shard->bucket_count - 1)];
}

static void link_entry(struct shard *shard, struct entry *entry)
{
    struct entry **bucket = bucket_of(shard, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(struct shard *shard)
{
    struct entry **old = shard->buckets;
    size_t old_count = shard->bucket_count;
    shard->bucket_count = old_count > 0 ? 2 * old_count : FIRST_BUCKET_COUNT;
    shard->buckets = allocated(calloc(shard->bucket_count, sizeof(struct entry *)));
    for (size_t i = 0; i < old_count; i++) {
        for (struct entry *entry = old[i], *next; entry != NULL; entry = next) {
            next = entry->next;
            link_entry(shard, entry);
        }
    }
    free(old);
}

struct table *table_create(void)
{
    struct table *table = allocated(aligned_alloc(_Alignof(struct table), sizeof *table));
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        table->shards[i] = (struct shard){.lock = PTHREAD_MUTEX_INITIALIZER};
        grow(&table->shards[i]);
    }
    return table;
}

void table_destroy(struct table *table)
{
    for (struct shard *shard = table->shards; shard < table->shards + SHARD_COUNT; shard++) {
        for (size_t i = 0; i < shard->bucket_count; i++) {
            for (struct entry *entry = shard->buckets[i], *next; entry != NULL; entry = next) {
                next = entry->next;
                free(entry);
            }
        }
        free(shard->buckets);
    }
    free(table);
}

static struct entry *find_or_insert(struct shard *shard, uint64_t hash, const char *word,
                                    size_t size)
{
    for (struct entry *entry = *bucket_of(shard, hash); entry != NULL; entry = entry->next) {
        if (entry->hash == hash && entry->size == size && memcmp(entry->word, word, size) == 0)
            return entry;
    }
    if (++shard->entry_count > shard->bucket_count)
        grow(shard);
    struct entry *entry = allocated(malloc(sizeof *entry + size));
    *entry = (struct entry){.hash = hash, .size = size};
    memcpy(entry->word, word, size);
    link_entry(shard, entry);
    return entry;
}

void table_add(struct table *table, const char *word, size_t size, uint64_t count)
{
    uint64_t hash = table_hash(word, size);
    struct shard *shard = &table->shards[hash % SHARD_COUNT];
    pthread_mutex_lock(&shard->lock);
    find_or_insert(shard, hash, word, size)->count += count;
    pthread_mutex_unlock(&shard->lock);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = *(const struct entry *const *)left;
    const struct entry *b = *(const struct entry *const *)right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    int order = memcmp(a->word, b->word, a->size < b->size ? a->size : b->size);
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

const struct entry **table_sorted(const struct table *table)
{
    const struct shard *end = table->shards + SHARD_COUNT;
    size_t count = 0;
    for (const struct shard *shard = table->shards; shard < end; shard++)
        count += shard->entry_count;

    const struct entry **entries = allocated(calloc(count + 1, sizeof(struct entry *)));
    const struct entry **next = entries;
    for (const struct shard *shard = table->shards; shard < end; shard++) {
        for (size_t i = 0; i < shard->bucket_count; i++) {
            for (const struct entry *entry = shard->buckets[i]; entry != NULL; entry = entry->next)
                *next++ = entry;
        }
    }
    qsort(entries, count, sizeof(struct entry *), compare_entries);
    return entries;
}
