/*
 * Records which threads touch each cache line, and how often it is written. The compiler reports
 * each of the library's loads and stores to hooks.c, which records them here.
 */
#ifndef LULL_TESTS_STORES_ACCESS_TABLE_H
#define LULL_TESTS_STORES_ACCESS_TABLE_H

#include <stddef.h>
#include <stdint.h>

enum {
    ACCESS_LINE_BYTES = 64,
    OPERATION_TYPES = 2
};

enum access_kind {
    ACCESS_LOAD,
    ACCESS_STORE,
    ACCESS_ATOMIC /* a read-modify-write; even a failed one takes the line exclusively */
};

/* Totals over the cache lines that more than one thread touched. */
struct access_total {
    uint64_t operations;
    uint64_t writes;
    uint64_t atomics; /* the writes that were read-modify-writes */
    uint64_t lines;   /* a line counts once for each operation that wrote it */
};

/* Clears the table. Nothing is recorded before the first call. */
void access_table_reset(void);

/*
 * Call these around one operation of thread number `thread`. Its writes are counted under `type`.
 * An access outside an operation, or on one of the library's own threads, makes its line shared but
 * is not counted.
 */
void access_table_begin(unsigned thread, unsigned type);
void access_table_end(void);

void access_table_record(const volatile void *address, size_t size, enum access_kind access);

struct access_total access_table_total(unsigned type);

#endif
