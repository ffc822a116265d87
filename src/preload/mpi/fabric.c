/*
 * fi_cq_read() is an inline function that calls through the queue's table of operations, so it has
 * no GOT entry to hook. Only fi_fabric() has one. So each object on the way from there, which is
 * the fabric, the domain and the queue, gets a copy of its table with one entry replaced.
 */
#include "preload/mpi/fabric.h"

#include "preload/mpi/symbols.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

enum {
    MAX_OPERATIONS = 64
};

/*
 * A copy of a table of operations, whose first word is its size, and the entry that was replaced.
 */
struct table {
    union {
        size_t bytes;
        lull_function entries[MAX_OPERATIONS];
    };
    lull_function original;
    struct table *next;
};

struct object {
    void *header[LULL_FABRIC_OPS];
    struct table *table;
};

typedef int (*open_fn)(struct object *parent, void *attributes, struct object **out, void *context);

static int (*real_open_fabric)(void *attributes, struct object **out, void *context);
static void (*on_read)(bool found);

/* The copies are few and small, and are never freed. This list keeps leak checkers quiet. */
static _Atomic(struct table *) copies;

static void replace_operation(struct object *object, unsigned entry, lull_function hook)
{
    size_t bytes = 0;
    memcpy(&bytes, object->table, sizeof bytes);
    if (bytes <= entry * sizeof hook || bytes > MAX_OPERATIONS * sizeof hook) {
        return;
    }
    struct table *copy = calloc(1, sizeof *copy);
    if (copy != NULL) {
        memcpy(copy, object->table, bytes);
        copy->original = copy->entries[entry];
        copy->entries[entry] = hook;
        copy->next = atomic_exchange_explicit(&copies, copy, memory_order_relaxed);
        object->table = copy;
    }
}

static ssize_t read_queue(struct object *queue, void *entries, size_t count)
{
    ssize_t result = ((ssize_t(*)(struct object *, void *, size_t))queue->table->original)(
        queue, entries, count);
    /* An error does not count as work: each probe that finds no message completes with one. */
    on_read(result > 0);
    return result;
}

static int open_queue(struct object *domain, void *attributes, struct object **out, void *context)
{
    int result = ((open_fn)domain->table->original)(domain, attributes, out, context);
    if (result == 0) {
        replace_operation(*out, LULL_FABRIC_READ, (lull_function)read_queue);
    }
    return result;
}

static int open_domain(struct object *fabric, void *attributes, struct object **out, void *context)
{
    int result = ((open_fn)fabric->table->original)(fabric, attributes, out, context);
    if (result == 0) {
        replace_operation(*out, LULL_FABRIC_CQ_OPEN, (lull_function)open_queue);
    }
    return result;
}

static int open_fabric(void *attributes, struct object **out, void *context)
{
    int result = real_open_fabric(attributes, out, context);
    if (result == 0) {
        replace_operation(*out, LULL_FABRIC_DOMAIN, (lull_function)open_domain);
    }
    return result;
}

bool lull_fabric_hook(const struct lull_object *library, void (*after_read)(bool found))
{
    on_read = after_read;
    real_open_fabric = (int (*)(void *, struct object **, void *))lull_mpi_function("fi_fabric");
    return real_open_fabric != NULL &&
           lull_hook_import(library, "fi_fabric", (lull_function)open_fabric);
}
