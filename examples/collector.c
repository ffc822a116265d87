/*
 * A conservative mark-and-sweep collector. Several threads build trees in one small heap, and
 * whichever finds it full stops the rest and collects. The only roots are registers and stacks.
 * What is freed is poisoned, so one missed root ends the program.
 *
 *     collector [--no-signal] [COLLECTIONS]
 */
#include <lull/safepoint.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    THREADS = 4,
    HEAP_NODES = 1 << 15,
    MOST_DEPTH = 9,
    POISON = -1
};

struct node {
    struct node *left;
    struct node *right;
    long label; /* a child's is twice its parent's, or one more */
    bool is_marked;
};

static lull_world *world;
static struct node heap[HEAP_NODES];
static struct node *free_nodes[HEAP_NODES];
static size_t free_count;
static atomic_size_t next_free;
static atomic_ulong collections;
static unsigned long wanted_collections = 200;

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "collector: %s\n", why);
    _Exit(EXIT_FAILURE);
}

static void check(int result)
{
    if (result < 0) {
        die(lull_last_error());
    }
}

static void mark(struct node *node) /* NOLINT(misc-no-recursion): the trees are shallow */
{
    if (node != NULL && node->label != POISON && !node->is_marked) {
        node->is_marked = true;
        mark(node->left);
        mark(node->right);
    }
}

/* Any word that points into a node keeps it. Sanitizers object to reading whole stacks. */
__attribute__((no_sanitize("address", "thread"))) static void mark_words(const uintptr_t *words,
                                                                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uintptr_t offset = words[i] - (uintptr_t)heap;
        if (offset < sizeof heap) {
            mark(&heap[offset / sizeof *heap]);
        }
    }
}

static void mark_roots(const lull_mutator_view *view, void *unused)
{
    (void)unused;
    size_t stack_bytes = (uintptr_t)view->stack_high - (uintptr_t)view->stack_low;
    mark_words(view->registers, view->register_count);
    mark_words(view->vector_words, view->vector_word_count);
    mark_words(view->stack_low, stack_bytes / sizeof(uintptr_t));
}

static void sweep(void)
{
    free_count = 0;
    for (struct node *node = heap; node < heap + HEAP_NODES; node++) {
        if (!node->is_marked) {
            *node = (struct node){.label = POISON};
            free_nodes[free_count++] = node;
        }
        node->is_marked = false;
    }
    if (free_count == 0) {
        die("the heap is full");
    }
    atomic_store(&next_free, 0);
}

static void collect(void)
{
    check(lull_world_stop(world, lull_now() + UINT64_C(60000000000)));
    /* Another thread may have collected while this one waited to become the requester. */
    if (atomic_load(&next_free) >= free_count) {
        check(lull_world_visit(world, mark_roots, NULL));
        sweep();
        atomic_fetch_add(&collections, 1);
    }
    lull_world_resume(world);
}

static struct node *allocate(lull_mutator *self, long label, struct node *left, struct node *right)
{
    lull_safepoint(self);
    for (;;) {
        /* A collection in the middle of this would make the index stale. */
        lull_no_interrupt_enter(self);
        size_t index = atomic_fetch_add(&next_free, 1);
        struct node *node = index < free_count ? free_nodes[index] : NULL;
        if (node != NULL) {
            *node = (struct node){.left = left, .right = right, .label = label};
        }
        lull_no_interrupt_leave(self);
        if (node != NULL) {
            return node;
        }
        collect();
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct node *build(lull_mutator *self, long label, unsigned depth)
{
    if (depth == 0) {
        return NULL;
    }
    struct node *left = build(self, 2 * label, depth - 1);
    struct node *right = build(self, 2 * label + 1, depth - 1);
    return allocate(self, label, left, right);
}

/* It has no polls, so a collection waits for it to end, or interrupts it. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void verify(const struct node *node, long label, unsigned depth)
{
    if (depth == 0) {
        return;
    }
    if (node == NULL || node->label != label) {
        die("a node was freed while it was in use");
    }
    verify(node->left, 2 * label, depth - 1);
    verify(node->right, 2 * label + 1, depth - 1);
}

static void *nap(void *unused)
{
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    return unused;
}

static void *mutate(void *first_label)
{
    long label = *(const long *)first_label;
    lull_mutator *self = NULL;
    check(lull_mutator_attach(world, NULL, &self));
    struct node *old = build(self, label, MOST_DEPTH);
    for (unsigned round = 1; atomic_load(&collections) < wanted_collections; round++) {
        unsigned depth = 1 + round % MOST_DEPTH;
        struct node *young = build(self, label + round, depth);
        if (round % 32 == 0) {
            lull_native_call(self, nap, NULL);
        }
        for (unsigned pass = 0; pass < (round % 128 == 0 ? 1000 : 1); pass++) {
            verify(old, label, MOST_DEPTH);
        }
        verify(young, label + round, depth);
    }
    lull_mutator_detach(self);
    return NULL;
}

int main(int argc, char **argv)
{
    lull_world_options options = {.size = sizeof options, .signal = SIGURG};
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--no-signal") == 0) {
            options.signal = 0;
        } else if (*argv[i] != '\0' && argv[i][strspn(argv[i], "0123456789")] == '\0') {
            wanted_collections = strtoul(argv[i], NULL, 10);
        } else {
            die("usage: collector [--no-signal] [COLLECTIONS]");
        }
    }
    check(lull_world_create(&options, &world));
    sweep();

    pthread_t threads[THREADS];
    long labels[THREADS];
    for (int i = 0; i < THREADS; i++) {
        labels[i] = (i + 1) * 100000L;
        if (pthread_create(&threads[i], NULL, mutate, &labels[i]) != 0) {
            die("cannot start a thread");
        }
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }

    printf("%lu collections, and every tree is whole\n", atomic_load(&collections));
    for (lull_world_counter i = 0; lull_world_counter_name(i) != NULL; i++) {
        printf("%-20s%llu\n", lull_world_counter_name(i),
               (unsigned long long)lull_world_counter_read(world, i));
    }
    check(lull_world_destroy(world));
    return EXIT_SUCCESS;
}
