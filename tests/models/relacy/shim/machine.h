/*
 * The simulated machine that lull's sources run on: Relacy's threads and its C11 memory model,
 * behind a C interface. Objects are known by address, so the sources keep their own types.
 */
#ifndef LULL_TESTS_MACHINE_H
#define LULL_TESTS_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MACHINE_THREADS 4

enum machine_order {
    MACHINE_RELAXED,
    MACHINE_ACQUIRE,
    MACHINE_RELEASE,
    MACHINE_ACQ_REL,
    MACHINE_SEQ_CST
};

enum machine_change {
    MACHINE_EXCHANGE,
    MACHINE_ADD,
    MACHINE_AND,
    MACHINE_OR
};

enum machine_verdict {
    MACHINE_PASSED,
    MACHINE_RACE, /* or a use after free */
    MACHINE_HANG, /* a deadlock, or endless polling */
    MACHINE_ASSERTION,
    MACHINE_LEAK
};

/* The source location of an operation. `text` is its object as written, or a fence's name. */
struct machine_site {
    const char *file;
    unsigned line;
    const char *function;
    const char *text;
};

struct machine_atomic {
    const volatile void *address;
    size_t size;
    const struct machine_site *site;
};

struct machine_program {
    void (*before)(void);
    void (*threads[MACHINE_THREADS])(void); /* may be NULL */
    void (*after)(void);
};

/*
 * Runs the program with `runs` consecutive seeds, starting at *seed, and stops at the first
 * failure. It stores the last seed that it used in *seed. If `explain` is set, it prints each step
 * of a failed run.
 */
enum machine_verdict machine_run(const struct machine_program *program, uint64_t *seed,
                                 uint64_t runs, bool explain);

/* The program under test calls the remaining functions. */

void machine_init(struct machine_atomic object, uint64_t value);
uint64_t machine_load(struct machine_atomic object, enum machine_order order);
void machine_store(struct machine_atomic object, uint64_t value, enum machine_order order);
uint64_t machine_modify(struct machine_atomic object, enum machine_change change, uint64_t operand,
                        enum machine_order order);
bool machine_compare_exchange(struct machine_atomic object, void *expected, uint64_t value,
                              bool weak, enum machine_order success, enum machine_order failure);
void machine_fence(enum machine_order order, const struct machine_site *site);

/* Runs a seq_cst fence in every thread, at whatever point that thread has reached. */
void machine_fence_everywhere(void);

/* Returns the latest value, as the kernel would. It orders nothing, and switches no threads. */
uint64_t machine_newest(const volatile void *address, size_t size);

/* Only accesses to this memory are checked. Each run must free all that it allocates. */
void *machine_allocate(size_t size);
void machine_free(void *memory);

/* Checks a non-atomic access to `size` bytes, in steps of `stride`, by the code at `caller`. */
void machine_access(const volatile void *address, size_t size, size_t stride, bool write,
                    const void *caller);

/* Both let other threads run. After a yield, the thread's loads also see newer stores. */
void machine_step(void);
void machine_yield(void);

/* machine_block() returns false if it timed out. Neither call orders memory. */
bool machine_block(const volatile void *key, bool timed);
int machine_unblock(const volatile void *key, int limit);

unsigned machine_thread(void);

/* The handler runs in a later step of that thread, or before it blocks. Handlers do not nest. */
void machine_signal(unsigned thread, void (*handler)(void));
void machine_take_signal(void);

unsigned machine_random(unsigned limit);
void machine_assert(bool condition, const struct machine_site *site);

#ifdef __cplusplus
}
#endif

#define MACHINE_SITE(text)                                                                         \
    __extension__({                                                                                \
        static const struct machine_site site_ = {__FILE__, __LINE__, __func__, text};             \
        &site_;                                                                                    \
    })

#define MACHINE_ASSERT(condition) machine_assert(condition, MACHINE_SITE(#condition))

#endif
