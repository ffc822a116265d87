/*
 * Which threads touch each cache line, and how often it is written. The compiler reports the
 * library's every load and store to hooks.c, which enters them here.
 */
#ifndef LULL_TESTS_STORES_LEDGER_H
#define LULL_TESTS_STORES_LEDGER_H

#include <stddef.h>
#include <stdint.h>

enum {
    LEDGER_LINE_BYTES = 64,
    LEDGER_ACCOUNTS = 2
};

enum ledger_access {
    LEDGER_LOAD,
    LEDGER_STORE,
    LEDGER_ATOMIC /* a read-modify-write, even one that fails: it takes the line all the same */
};

/* Of the lines that more than one thread touched. */
struct ledger_total {
    uint64_t operations;
    uint64_t writes;
    uint64_t atomics; /* those of the writes that also read */
    uint64_t lines;   /* each counts once for every operation that wrote it */
};

/* Forgets everything. Nothing is entered before the first call. */
void ledger_reset(void);

/*
 * Brackets one operation of thread number `thread`. Outside an operation, and on the library's own
 * threads, an access still makes a line shared but is charged to no account.
 */
void ledger_begin(unsigned thread, unsigned account);
void ledger_end(void);

void ledger_enter(const volatile void *address, size_t size, enum ledger_access access);

struct ledger_total ledger_total(unsigned account);

#endif
