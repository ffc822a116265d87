/* The simulated machine's threads, which are Relacy's fibers; a part of machine.cpp. */
#ifndef LULL_TESTS_THREADS_H
#define LULL_TESTS_THREADS_H

#include "machine.h"

/* Not relacy.hpp, whose macros redefine new, free and errno. */
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>

#include <relacy/atomic.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/var.hpp>

#include <link.h>
#include <utility>

namespace threads
{

using thread = rl::thread_info<MACHINE_THREADS>;

constexpr unsigned max_steps = 20000;
constexpr size_t max_local_bytes = 4096;

/* Fibers share the program's thread-local variables, so a switch swaps all of them. */
inline char *locals;
inline size_t local_bytes;
inline char initial_locals[max_local_bytes];
inline char saved_locals[MACHINE_THREADS][max_local_bytes];

inline unsigned steps_per_switch;
inline const volatile void *blocked_on[MACHINE_THREADS];
inline void (*pending_signal[MACHINE_THREADS])();
inline bool in_handler[MACHINE_THREADS];

inline thread &current()
{
    return *static_cast<thread *>(rl::ctx().threadx_);
}

inline rl::debug_info info_of(const machine_site *site)
{
    return {site->function, site->file, site->line};
}

/* The first object is the program itself. */
inline int find_locals(dl_phdr_info *object, size_t /*size*/, void * /*arg*/)
{
    for (int index = 0; index < object->dlpi_phnum; index++) {
        if (object->dlpi_phdr[index].p_type == PT_TLS) {
            local_bytes = object->dlpi_phdr[index].p_memsz;
        }
    }
    RL_ASSERT(local_bytes > 0 && local_bytes <= max_local_bytes);
    locals = static_cast<char *>(object->dlpi_tls_data);
    memcpy(initial_locals, locals, local_bytes);
    return 1;
}

inline void start()
{
    memcpy(locals, initial_locals, local_bytes);
}

inline void reset()
{
    if (local_bytes == 0) {
        dl_iterate_phdr(find_locals, nullptr);
    }
    start();
    std::fill_n(blocked_on, MACHINE_THREADS, nullptr);
    std::fill_n(pending_signal, MACHINE_THREADS, nullptr);
    std::fill_n(in_handler, MACHINE_THREADS, false);
    /* Switching at every step would almost never let one thread get far ahead of another. */
    steps_per_switch = 1U << machine_random(7);
}

inline bool is_local(uint64_t address)
{
    return address - reinterpret_cast<uintptr_t>(locals) < local_bytes;
}

inline uint64_t tag()
{
    return static_cast<uint64_t>(current().index_ + 1) << 56;
}

/*
 * Code may use a thread-local's address to identify its thread. All fibers see the same address, so
 * it is tagged with the thread's index while it is stored in an atomic.
 */
inline uint64_t to_shared(uint64_t value)
{
    return is_local(value) ? value + tag() : value;
}

inline uint64_t to_own(uint64_t value)
{
    return is_local(value - tag()) ? value - tag() : value;
}

inline bool can_take_signal(unsigned index)
{
    return pending_signal[index] != nullptr && !in_handler[index];
}

inline void unblock(unsigned index)
{
    blocked_on[index] = nullptr;
    rl::ctx().unpark_thread(static_cast<rl::thread_id_t>(index), false, RL_INFO);
}

/* Saves and restores the thread-local variables around a point where other threads may run. */
class interruption
{
  public:
    interruption()
    {
        memcpy(saved, locals, local_bytes);
    }

    ~interruption()
    {
        memcpy(locals, saved, local_bytes);
    }

  private:
    char *saved = saved_locals[current().index_];
};

} // namespace threads

/* NOLINTBEGIN(misc-definitions-in-headers) */

unsigned machine_random(unsigned limit)
{
    return rl::rand(limit);
}

unsigned machine_thread(void)
{
    return rl::thread_index();
}

void machine_signal(unsigned thread, void (*handler)(void))
{
    threads::pending_signal[thread] = handler;
    if (threads::blocked_on[thread] != nullptr && threads::can_take_signal(thread)) {
        threads::unblock(thread);
    }
}

void machine_take_signal(void)
{
    unsigned const self = machine_thread();
    if (threads::can_take_signal(self)) {
        RL_LOG("signal");
        threads::in_handler[self] = true;
        std::exchange(threads::pending_signal[self], nullptr)();
        threads::in_handler[self] = false;
    }
}

void machine_step(void)
{
    if (machine_random(threads::steps_per_switch) == 0) {
        threads::interruption const interruption;
        rl::ctx().sched();
    }
    if (threads::can_take_signal(machine_thread()) && machine_random(4) == 0) {
        machine_take_signal();
    }
}

void machine_yield(void)
{
    threads::interruption const interruption;
    rl::ctx().yield(1, RL_INFO);
}

bool machine_block(const volatile void *key, bool timed)
{
    if (threads::can_take_signal(machine_thread())) {
        machine_take_signal();
        return true;
    }
    threads::interruption const interruption;
    threads::blocked_on[threads::current().index_] = key;
    rl::unpark_reason const reason = rl::ctx().park_current_thread(timed, false, false, RL_INFO);
    threads::blocked_on[threads::current().index_] = nullptr;
    return reason == rl::unpark_reason_normal;
}

int machine_unblock(const volatile void *key, int limit)
{
    int count = 0;
    unsigned const first = machine_random(MACHINE_THREADS);
    for (unsigned offset = 0; offset < MACHINE_THREADS && count < limit; offset++) {
        unsigned const index = (first + offset) % MACHINE_THREADS;
        if (threads::blocked_on[index] == key) {
            threads::unblock(index);
            count++;
        }
    }
    return count;
}

void machine_assert(bool condition, const machine_site *site)
{
    RL_ASSERT_IMPL(condition, rl::test_result_user_assert_failed, site->text,
                   threads::info_of(site));
}

/* NOLINTEND(misc-definitions-in-headers) */

#endif
