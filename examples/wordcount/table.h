/* A hash table from words to counts, which any number of threads may add to at once. */
#ifndef WORDCOUNT_TABLE_H
#define WORDCOUNT_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct entry {
    struct entry *next;
    uint64_t hash;
    uint64_t count;
    size_t size;
    char word[];
};

struct table *table_create(void);
void table_destroy(struct table *table);

/* The table goes by the low half of this, so the high half is free for choosing a rank. */
uint64_t table_hash(const char *word, size_t size);

void table_add(struct table *table, const char *word, size_t size, uint64_t count);

/*
 * The entries, commonest first and then in byte order, in an array that ends with NULL and that the
 * caller frees. Nobody may be adding.
 */
const struct entry **table_sorted(const struct table *table);

#endif
