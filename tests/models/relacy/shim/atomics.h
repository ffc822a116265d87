/*
 * The simulated machine's atomics; a part of machine.cpp. Relacy keeps each object's last three
 * stores, picks the one that a load reads, and tracks the happens-before relation.
 *
 * Relacy's own seq_cst fence differs from the standard's in two ways. It makes each fence happen
 * before the next, which would hide a missing release or acquire. It also ignores seq_cst loads and
 * stores, which would wrongly fail a fence that is paired with one. So a seq_cst fence here is
 * Relacy's acq_rel fence, and the seq_cst order only limits how old a store a load may read.
 * litmus.c tests both points.
 */
#ifndef LULL_TESTS_ATOMICS_H
#define LULL_TESTS_ATOMICS_H

#include "heap.h"

namespace atomics
{

constexpr size_t history = rl::atomic_history_size;
constexpr size_t max_objects = 1024;
constexpr size_t max_fences = 1U << 16;
constexpr uint64_t never = UINT64_MAX;

struct object {
    uint64_t key;
    rl::atomic_data_impl<MACHINE_THREADS> data;
    uint64_t values[history];
    uint64_t ordered_at[history]; /* the position of each store's first seq_cst access */
};

/* A position in the seq_cst order, and everything that happens before a fence up to there. */
struct sc_position {
    uint64_t number;
    rl::timestamp_t fenced[MACHINE_THREADS];
};

struct fence {
    rl::thread_id_t thread;
    rl::timestamp_t time;
    sc_position at;
};

inline object objects[max_objects]; /* NOLINT(cert-err58-cpp): it does not throw */
inline size_t object_count;
inline object *table[2 * max_objects];
inline sc_position latest;
inline fence fences[max_fences];
inline size_t fence_count;
inline threads::thread *started[MACHINE_THREADS];
inline bool fenced_everywhere;

inline void reset()
{
    std::fill(std::begin(table), std::end(table), nullptr);
    std::fill_n(started, MACHINE_THREADS, nullptr);
    object_count = 0;
    latest = {};
    fence_count = 0;
    fenced_everywhere = false;
}

inline void fence_in(threads::thread &thread)
{
    RL_ASSERT_IMPL(fence_count < max_fences, rl::test_result_livelock, "", RL_INFO);
    thread.own_acq_rel_order_++;
    thread.atomic_thread_fence_acq_rel();
    latest.number++;
    for (int other = 0; other < MACHINE_THREADS; other++) {
        latest.fenced[other] = std::max(latest.fenced[other], thread.acq_rel_order_[other]);
    }
    fences[fence_count++] = {thread.index_, thread.own_acq_rel_order_, latest};
}

inline void start()
{
    started[threads::current().index_] = &threads::current();
    if (fenced_everywhere) {
        fence_in(threads::current());
    }
}

/* Returns the position of the last fence that happens before the thread's next step. */
inline sc_position last_fence_before(const threads::thread &thread)
{
    for (size_t index = fence_count; index-- > 0;) {
        if (fences[index].time <= thread.acq_rel_order_[fences[index].thread]) {
            return fences[index].at;
        }
    }
    return {};
}

inline rl::thread_info_base &self()
{
    return threads::current();
}

/* Real memory holds only an object's initial value, so each run finds the globals reset. */
inline object &find(const volatile void *address, size_t size)
{
    uint64_t const key = threads::to_shared(reinterpret_cast<uintptr_t>(address));
    size_t slot = key / 4 % std::size(table);
    while (table[slot] != nullptr && table[slot]->key != key) {
        slot = (slot + 1) % std::size(table);
    }
    if (table[slot] == nullptr) {
        RL_ASSERT(object_count < max_objects);
        object *created = new (&objects[object_count++]) object();
        unsigned const index = self().atomic_init(&created->data);
        std::fill_n(created->data.history_[index].first_seen_order_, MACHINE_THREADS, never);
        memcpy(&created->values[index], const_cast<const void *>(address), size);
        created->key = key;
        table[slot] = created;
    }
    return *table[slot];
}

inline object &begin_access(machine_atomic at, const void *caller)
{
    machine_step();
    machine_access(at.address, 1, 1, false, caller);
    return find(at.address, at.size);
}

inline uint64_t newest(const object &found)
{
    return threads::to_own(found.values[found.data.current_index_ % history]);
}

inline uint64_t truncate_to(uint64_t value, size_t size)
{
    return size < sizeof value ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

inline uint64_t record_read(object &found, unsigned index, machine_order order)
{
    if (order == MACHINE_SEQ_CST) {
        found.ordered_at[index] = std::min(found.ordered_at[index], ++latest.number);
    }
    return threads::to_own(found.values[index]);
}

inline void record_write(object &found, unsigned index, uint64_t value, machine_order order)
{
    found.values[index] = threads::to_shared(value);
    found.ordered_at[index] = order == MACHINE_SEQ_CST ? ++latest.number : never;
}

inline bool is_ordered_before(const object &found, size_t index, const sc_position &by)
{
    bool ordered = found.ordered_at[index] <= by.number;
    for (int thread = 0; thread < MACHINE_THREADS; thread++) {
        ordered |= found.data.history_[index].first_seen_order_[thread] <= by.fenced[thread];
    }
    return ordered;
}

inline uint64_t load(object &found, machine_order order)
{
    sc_position const by =
        order == MACHINE_SEQ_CST ? latest : last_fence_before(threads::current());
    /* Relacy never reads a store older than one from time 0, so this hides the older stores. */
    rl::timestamp_t times[history];
    for (size_t index = 0; index < history; index++) {
        rl::timestamp_t &time = found.data.history_[index].acq_rel_timestamp_;
        times[index] = time;
        time = is_ordered_before(found, index, by) ? 0 : time;
    }
    unsigned const read = order == MACHINE_RELAXED ? self().atomic_load_relaxed(&found.data)
                                                   : self().atomic_load_acquire(&found.data);
    for (size_t index = 0; index < history; index++) {
        found.data.history_[index].acq_rel_timestamp_ = times[index];
    }
    return record_read(found, read, order);
}

inline void replace(object &found, uint64_t value, machine_order order)
{
    using base = rl::thread_info_base;
    static constexpr decltype(&base::atomic_rmw_relaxed) by_order[] = {
        &base::atomic_rmw_relaxed, &base::atomic_rmw_acquire, &base::atomic_rmw_release,
        &base::atomic_rmw_acq_rel, &base::atomic_rmw_seq_cst};
    bool unseen = false;
    record_write(found, (self().*by_order[order])(&found.data, unseen), value, order);
}

inline void log_operation(const machine_site *site, const char *verb, uint64_t value,
                          machine_order order)
{
    static const char *const names[] = {"relaxed", "acquire", "release", "acq_rel", "seq_cst"};
    if (rl::ctx().collecting_history()) {
        char text[200];
        (void)snprintf(text, sizeof text, "%s %s %#llx (%s)", site->text, verb,
                       static_cast<unsigned long long>(value), names[order]);
        rl::ctx().exec_log_msg(threads::info_of(site), text);
    }
}

} // namespace atomics

/* NOLINTBEGIN(misc-definitions-in-headers) */

void machine_init(machine_atomic object, uint64_t value)
{
    machine_access(object.address, 1, 1, true, __builtin_return_address(0));
    atomics::object &found = atomics::find(object.address, object.size);
    atomics::record_write(found, atomics::self().atomic_store_relaxed(&found.data),
                          atomics::truncate_to(value, object.size), MACHINE_RELAXED);
}

uint64_t machine_newest(const volatile void *address, size_t size)
{
    return atomics::newest(atomics::find(address, size));
}

uint64_t machine_load(machine_atomic object, machine_order order)
{
    atomics::object &found = atomics::begin_access(object, __builtin_return_address(0));
    uint64_t const value = atomics::load(found, order);
    atomics::log_operation(object.site, value == atomics::newest(found) ? "is" : "is STILL", value,
                           order);
    return value;
}

void machine_store(machine_atomic object, uint64_t value, machine_order order)
{
    atomics::object &found = atomics::begin_access(object, __builtin_return_address(0));
    unsigned const index = order == MACHINE_RELAXED
                               ? atomics::self().atomic_store_relaxed(&found.data)
                               : atomics::self().atomic_store_release(&found.data);
    atomics::record_write(found, index, atomics::truncate_to(value, object.size), order);
    atomics::log_operation(object.site, "is set to", value, order);
}

uint64_t machine_modify(machine_atomic object, machine_change change, uint64_t operand,
                        machine_order order)
{
    atomics::object &found = atomics::begin_access(object, __builtin_return_address(0));
    uint64_t const old = atomics::newest(found);
    uint64_t const by_change[] = {operand, old + operand, old & operand, old | operand};
    atomics::replace(found, atomics::truncate_to(by_change[change], object.size), order);
    atomics::log_operation(object.site, "is changed to", atomics::newest(found), order);
    return old;
}

bool machine_compare_exchange(machine_atomic object, void *expected, uint64_t value, bool weak,
                              machine_order success, machine_order failure)
{
    atomics::object &found = atomics::begin_access(object, __builtin_return_address(0));
    uint64_t const old = atomics::newest(found);
    if (memcmp(expected, &old, object.size) == 0 && (!weak || machine_random(8) != 0)) {
        atomics::replace(found, atomics::truncate_to(value, object.size), success);
        atomics::log_operation(object.site, "is swapped for", value, success);
        return true;
    }
    unsigned const index = failure == MACHINE_RELAXED
                               ? atomics::self().atomic_load_relaxed_rmw(&found.data)
                               : atomics::self().atomic_load_acquire_rmw(&found.data);
    atomics::record_read(found, index, failure);
    memcpy(expected, &old, object.size);
    atomics::log_operation(object.site, "is not swapped, and stays", old, failure);
    return false;
}

void machine_fence(machine_order order, const machine_site *site)
{
    machine_step();
    threads::thread &thread = threads::current();
    if (order == MACHINE_SEQ_CST) {
        atomics::fence_in(thread);
    }
    if (order == MACHINE_ACQUIRE || order == MACHINE_ACQ_REL) {
        thread.atomic_thread_fence_acquire();
    }
    if (order == MACHINE_RELEASE || order == MACHINE_ACQ_REL) {
        thread.atomic_thread_fence_release();
    }
    atomics::log_operation(site, "at position", atomics::latest.number, order);
}

void machine_fence_everywhere(void)
{
    machine_step();
    atomics::fence_in(threads::current());
    for (threads::thread *thread : atomics::started) {
        if (thread != nullptr) {
            atomics::fence_in(*thread);
        }
    }
    atomics::fence_in(threads::current());
    atomics::fenced_everywhere = true;
    RL_LOG("membarrier");
}

/* NOLINTEND(misc-definitions-in-headers) */

#endif
