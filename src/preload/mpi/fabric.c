/*
 * fi_cq_read() is an inline call through the queue's table of operations. So each object on the way
 * there, the fabric, the domain and the queue, is given a copy of its table with one entry changed.
 */
#include "preload/mpi/fabric.h"

#include "preload/mpi/library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

enum {
    MOST_OPERATIONS = 64
};

struct table {
    union {
        size_t bytes;
        lull_function entries[MOST_OPERATIONS];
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
static void (*report)(bool found);

/* The copies are few and small. They stay until the process ends, where a leak checker finds them.
 */
static _Atomic(struct table *) copies;

static void replace(struct object *object, unsigned entry, lull_function hook)
{
    size_t bytes = 0;
    memcpy(&bytes, object->table, sizeof bytes);
    if (bytes <= entry * sizeof hook || bytes > MOST_OPERATIONS * sizeof hook) {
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
    /* An error is no event: each probe that finds nothing completes with one. */
    report(result > 0);
    return result;
}

static int open_queue(struct object *domain, void *attributes, struct object **out, void *context)
{
    int result = ((open_fn)domain->table->original)(domain, attributes, out, context);
    if (result == 0) {
        replace(*out, LULL_FABRIC_READ, (lull_function)read_queue);
    }
    return result;
}

static int open_domain(struct object *fabric, void *attributes, struct object **out, void *context)
{
    int result = ((open_fn)fabric->table->original)(fabric, attributes, out, context);
    if (result == 0) {
        replace(*out, LULL_FABRIC_CQ_OPEN, (lull_function)open_queue);
    }
    return result;
}

static int open_fabric(void *attributes, struct object **out, void *context)
{
    int result = real_open_fabric(attributes, out, context);
    if (result == 0) {
        replace(*out, LULL_FABRIC_DOMAIN, (lull_function)open_domain);
    }
    return result;
}

bool lull_fabric_hook(const struct lull_object *library, void (*after_read)(bool found))
{
    report = after_read;
    real_open_fabric = (int (*)(void *, struct object **, void *))lull_mpi_function("fi_fabric");
    return real_open_fabric != NULL &&
           lull_hook_import(library, "fi_fabric", (lull_function)open_fabric);
}
