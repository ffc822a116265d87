/*
 * The simulated machine's heap; a part of machine.cpp. Each byte in use has one of Relacy's race
 * detectors. Each block has one more for its lifetime, which allocating and freeing write and every
 * access reads. Memory is never reused within a run.
 */
#ifndef LULL_TESTS_HEAP_H
#define LULL_TESTS_HEAP_H

#include "threads.h"

/* The linker defines this. addr2line takes an instruction's offset from it. */
extern "C" const char __executable_start[];

namespace heap
{

using detector = rl::var_data_impl<MACHINE_THREADS>;

constexpr size_t capacity = 1U << 16;
constexpr size_t alignment = 128;

struct block {
    detector lifetime;
    bool freed;
};

/* NOLINTBEGIN(cert-err58-cpp): a detector's constructor does not throw */
alignas(alignment) inline char bytes[capacity];
inline size_t used;
/* Indexed by a block's first unit of `alignment` bytes. */
inline block blocks[capacity / alignment];
inline block *block_at[capacity / alignment];
inline unsigned live_blocks;

inline detector detectors[capacity];
inline size_t detector_count;
inline detector *detector_at[capacity];
/* NOLINTEND(cert-err58-cpp) */

inline void reset()
{
    std::fill_n(detector_at, used, nullptr);
    used = 0;
    live_blocks = 0;
    detector_count = 0;
}

inline size_t offset_of(const volatile void *address)
{
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(bytes);
}

inline detector &detector_for(size_t offset)
{
    if (detector_at[offset] == nullptr) {
        detector_at[offset] = &(detectors[detector_count++] = detector());
    }
    return *detector_at[offset];
}

inline void fail(rl::test_result_e result, const char *action, size_t offset, const void *caller)
{
    static char text[100];
    (void)snprintf(text, sizeof text, "%s byte %zu of the heap, by the code at %#tx", action,
                   offset, static_cast<const char *>(caller) - 1 - __executable_start);
    rl::ctx().fail_test(text, result, RL_INFO);
}

inline void check_for_leaks()
{
    RL_ASSERT_IMPL(live_blocks == 0, rl::test_result_memory_leak, "", RL_INFO);
}

} // namespace heap

/* NOLINTBEGIN(misc-definitions-in-headers) */

void *machine_allocate(size_t size)
{
    size_t const first = heap::used / heap::alignment;
    size_t const units = size / heap::alignment + 1;
    RL_ASSERT(first + units <= heap::capacity / heap::alignment);
    heap::used += units * heap::alignment;
    heap::blocks[first] = {};
    heap::blocks[first].lifetime.store(threads::current());
    std::fill_n(heap::block_at + first, units, &heap::blocks[first]);
    heap::live_blocks++;
    return std::fill_n(heap::bytes + first * heap::alignment, size, '\0') - size;
}

void machine_free(void *memory)
{
    if (memory == nullptr) {
        return;
    }
    size_t const offset = heap::offset_of(memory);
    RL_ASSERT(offset < heap::used);
    heap::block &block = *heap::block_at[offset / heap::alignment];
    if (block.freed || !block.lifetime.store(threads::current())) {
        heap::fail(rl::test_result_data_race, "freeing", offset, __builtin_return_address(0));
    }
    block.freed = true;
    heap::live_blocks--;
}

void machine_access(const volatile void *address, size_t size, size_t stride, bool write,
                    const void *caller)
{
    size_t const first = heap::offset_of(address);
    if (first >= heap::used) {
        return;
    }
    threads::thread &self = threads::current();
    const char *action = write ? "writing" : "reading";
    heap::block &block = *heap::block_at[first / heap::alignment];
    if (block.freed) {
        heap::fail(rl::test_result_access_to_freed_memory, action, first, caller);
    }
    bool ordered = block.lifetime.load(self);
    for (size_t offset = first; offset < first + size && ordered; offset += stride) {
        heap::detector &detector = heap::detector_for(offset);
        ordered = write ? detector.store(self) : detector.load(self);
    }
    if (!ordered) {
        heap::fail(rl::test_result_data_race, action, first, caller);
    }
}

/* NOLINTEND(misc-definitions-in-headers) */

#endif
