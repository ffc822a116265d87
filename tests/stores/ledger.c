#include "ledger.h"

#include "support/support.h"

#include <stdlib.h>

enum {
    TABLE_BITS = 16,
    TABLE_LINES = 1 << TABLE_BITS
};

struct line {
    uintptr_t number; /* 0: the entry is free */
    unsigned first_thread;
    bool shared;
    uint64_t last_writing_operation;
    struct ledger_total totals[LEDGER_ACCOUNTS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct line *table;
static uint64_t operations[LEDGER_ACCOUNTS];
static uint64_t last_operation;

static _Thread_local struct {
    unsigned thread; /* plus one; 0 for a thread that has begun no operation */
    unsigned account;
    uint64_t operation; /* 0 outside one */
    bool entering;      /* the ledger's own memset and memcpy come here too */
} self;

static void enter(void)
{
    self.entering = true;
    pthread_mutex_lock(&lock);
}

static void leave(void)
{
    pthread_mutex_unlock(&lock);
    self.entering = false;
}

void ledger_reset(void)
{
    enter();
    free(table);
    table = calloc(TABLE_LINES, sizeof *table);
    CHECK(table != NULL);
    for (unsigned account = 0; account < LEDGER_ACCOUNTS; account++)
        operations[account] = 0;
    leave();
}

void ledger_begin(unsigned thread, unsigned account)
{
    enter();
    self.thread = thread + 1;
    self.account = account;
    self.operation = ++last_operation;
    operations[account]++;
    leave();
}

void ledger_end(void)
{
    self.operation = 0;
}

static struct line *find(uintptr_t number)
{
    size_t start = (size_t)((number * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - TABLE_BITS));
    for (size_t probe = 0;; probe++) {
        CHECK(probe < TABLE_LINES);
        struct line *line = &table[(start + probe) % TABLE_LINES];
        if (line->number == 0) {
            line->number = number;
            line->first_thread = self.thread;
        }
        if (line->number == number)
            return line;
    }
}

static void enter_line(struct line *line, enum ledger_access access)
{
    line->shared = line->shared || line->first_thread != self.thread;
    if (access == LEDGER_LOAD || self.operation == 0)
        return;
    struct ledger_total *total = &line->totals[self.account];
    total->writes++;
    total->atomics += access == LEDGER_ATOMIC;
    total->lines += line->last_writing_operation != self.operation;
    line->last_writing_operation = self.operation;
}

void ledger_enter(const volatile void *address, size_t size, enum ledger_access access)
{
    if (self.entering || size == 0)
        return;
    enter();
    uintptr_t first = (uintptr_t)address / LEDGER_LINE_BYTES;
    uintptr_t last = ((uintptr_t)address + size - 1) / LEDGER_LINE_BYTES;
    for (uintptr_t number = first; table != NULL && number <= last; number++)
        enter_line(find(number), access);
    leave();
}

struct ledger_total ledger_total(unsigned account)
{
    enter();
    struct ledger_total sum = {.operations = operations[account]};
    for (const struct line *line = table; line < table + TABLE_LINES; line++) {
        if (line->shared) {
            sum.writes += line->totals[account].writes;
            sum.atomics += line->totals[account].atomics;
            sum.lines += line->totals[account].lines;
        }
    }
    leave();
    return sum;
}
