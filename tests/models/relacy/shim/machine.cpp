/*
 * Runs a program on Relacy. Relacy consists of templates and replaces operator new, so the whole
 * simulated machine is one translation unit.
 */
#include "machine.h"

#include "atomics.h"
#include "heap.h"
#include "threads.h"

namespace
{

const machine_program *running;

struct suite : rl::test_suite<suite, MACHINE_THREADS> {
    static void before()
    {
        threads::reset();
        heap::reset();
        atomics::reset();
        running->before();
    }

    static void thread(unsigned index)
    {
        threads::start();
        atomics::start();
        if (running->threads[index] != nullptr) {
            running->threads[index]();
        }
    }

    static void after()
    {
        running->after();
        heap::check_for_leaks();
    }
};

machine_verdict verdict_of(rl::test_result_e result)
{
    switch (result) {
    case rl::test_result_success:
        return MACHINE_PASSED;
    case rl::test_result_data_race:
    case rl::test_result_access_to_freed_memory:
        return MACHINE_RACE;
    case rl::test_result_deadlock:
    case rl::test_result_livelock:
        return MACHINE_HANG;
    case rl::test_result_memory_leak:
        return MACHINE_LEAK;
    default:
        return MACHINE_ASSERTION;
    }
}

/* rl::simulate() would also compile the two exhaustive schedulers, which never finish here. */
machine_verdict search(uint64_t *seed, uint64_t runs, bool explain)
{
    std::ostream nowhere(nullptr);
    rl::ostringstream state;
    state << *seed << ' ';
    rl::test_params params;
    params.initial_state = state.str();
    params.iteration_count = *seed + runs - 1;
    params.execution_depth_limit = threads::max_steps;
    params.progress_stream = &nowhere;
    params.collect_history = explain;
    rl::test_result_e const result =
        rl::run_test<suite, rl::random_scheduler<MACHINE_THREADS>>(params, nowhere, false);
    *seed = params.stop_iteration;
    return verdict_of(result);
}

} // namespace

machine_verdict machine_run(const machine_program *program, uint64_t *seed, uint64_t runs,
                            bool explain)
{
    running = program;
    machine_verdict const verdict = search(seed, runs, false);
    if (verdict != MACHINE_PASSED && explain) {
        search(seed, 1, true);
    }
    return verdict;
}
