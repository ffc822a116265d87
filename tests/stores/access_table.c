#include "access_table.h"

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
    struct access_total totals[OPERATION_TYPES];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct line *table;
static uint64_t operations[OPERATION_TYPES];
static uint64_t last_operation;

static _Thread_local struct {
    unsigned thread; /* its number plus one, or 0 if it has begun no operation */
    unsigned type;
    uint64_t operation; /* 0 outside an operation */
    bool is_inside;     /* prevents recursion from this file's own memset() and memcpy() */
} self;

static void enter(void)
{
    self.is_inside = true;
    pthread_mutex_lock(&lock);
}

static void leave(void)
{
    pthread_mutex_unlock(&lock);
    self.is_inside = false;
}

void access_table_reset(void)
{
    enter();
    free(table);
    table = calloc(TABLE_LINES, sizeof *table);
    CHECK(table != NULL);
    for (unsigned type = 0; type < OPERATION_TYPES; type++)
        operations[type] = 0;
    leave();
}

void access_table_begin(unsigned thread, unsigned type)
{
    enter();
    self.thread = thread + 1;
    self.type = type;
    self.operation = ++last_operation;
    operations[type]++;
    leave();
}

void access_table_end(void)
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

static void record_line(struct line *line, enum access_kind access)
{
    line->shared = line->shared || line->first_thread != self.thread;
    if (access == ACCESS_LOAD || self.operation == 0)
        return;
    struct access_total *total = &line->totals[self.type];
    total->writes++;
    total->atomics += access == ACCESS_ATOMIC;
    total->lines += line->last_writing_operation != self.operation;
    line->last_writing_operation = self.operation;
}

void access_table_record(const volatile void *address, size_t size, enum access_kind access)
{
    if (self.is_inside || size == 0)
        return;
    enter();
    uintptr_t first = (uintptr_t)address / ACCESS_LINE_BYTES;
    uintptr_t last = ((uintptr_t)address + size - 1) / ACCESS_LINE_BYTES;
    for (uintptr_t number = first; table != NULL && number <= last; number++)
        record_line(find(number), access);
    leave();
}

struct access_total access_table_total(unsigned type)
{
    enter();
    struct access_total sum = {.operations = operations[type]};
    for (const struct line *line = table; line < table + TABLE_LINES; line++) {
        if (line->shared) {
            sum.writes += line->totals[type].writes;
            sum.atomics += line->totals[type].atomics;
            sum.lines += line->totals[type].lines;
        }
    }
    leave();
    return sum;
}
