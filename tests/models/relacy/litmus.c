/*
 * Litmus tests of the simulated machine itself. It must forbid what C11 forbids, and must exhibit
 * the reorderings that an Arm CPU can make.
 */
#include "check.h"

#include <stdlib.h>
#include <string.h>

static struct {
    atomic_int left, right;
    int left_saw, right_saw;
    char data[16];
} * shared;

static _Thread_local int own;
static bool has_fenced;

static void begin(void)
{
    shared = calloc(1, sizeof *shared);
    has_fenced = false;
    lull_membarrier_register();
}

static void end(void)
{
    free(shared);
}

static void end_with_one_seen(void)
{
    MACHINE_ASSERT(shared->left_saw == 1 || shared->right_saw == 1);
    end();
}

static void left_with_fence(void)
{
    atomic_store_explicit(&shared->left, 1, memory_order_relaxed);
    lull_fence();
    shared->left_saw = atomic_load_explicit(&shared->right, memory_order_relaxed);
}

static void left_with_membarrier(void)
{
    atomic_store_explicit(&shared->left, 1, memory_order_relaxed);
    lull_fence_heavy();
    shared->left_saw = atomic_load_explicit(&shared->right, memory_order_relaxed);
}

static void right_with_seq_cst(void)
{
    atomic_store(&shared->right, 1);
    shared->right_saw = atomic_load(&shared->left);
}

static void right_with_nothing(void)
{
    atomic_store_explicit(&shared->right, 1, memory_order_relaxed);
    shared->right_saw = atomic_load_explicit(&shared->left, memory_order_relaxed);
}

static void write_data(void)
{
    own = 1;
    memcpy(shared->data, "message", sizeof "message");
    atomic_store_explicit(&shared->left, 1, memory_order_release);
    lull_fence();
    has_fenced = true;
    MACHINE_ASSERT(own == 1);
}

static void read_data(void)
{
    MACHINE_ASSERT(own++ == 0);
    own++;
    /* This fence comes after the writer's, but that must not make the acquire unnecessary. */
    while (!has_fenced) {
        machine_yield();
    }
    lull_fence();
    if (atomic_load_explicit(&shared->left, memory_order_acquire) == 1) {
        MACHINE_ASSERT(shared->data[6] == 'e');
    }
}

static void finish_with_data(void)
{
    shared->left_saw = 1;
    atomic_store_explicit(&shared->left, 1, memory_order_release);
}

static void free_data(void)
{
    while (atomic_load_explicit(&shared->left, memory_order_acquire) == 0) {
        machine_yield();
    }
    end();
}

static void nothing(void)
{
}

const struct check litmus_checks[] = {
    {"litmus/fence against seq_cst",
     {begin, {left_with_fence, right_with_seq_cst}, end_with_one_seen},
     2000,
     {{"left_with_fence", "lull_fence", MACHINE_ASSERTION},
      {"right_with_seq_cst", "right", MACHINE_ASSERTION},
      {"right_with_seq_cst", "left", MACHINE_ASSERTION}}},
    {"litmus/membarrier",
     {begin, {left_with_membarrier, right_with_nothing}, end_with_one_seen},
     2000,
     {{"left_with_membarrier", "lull_fence_heavy", MACHINE_ASSERTION}}},
    {"litmus/message",
     {begin, {write_data, read_data}, end},
     2000,
     {{"write_data", "left", MACHINE_RACE}, {"read_data", "left", MACHINE_RACE}}},
    {"litmus/free",
     {begin, {finish_with_data, free_data}, nothing},
     2000,
     {{"free_data", "left", MACHINE_RACE}}},
    {0}};
