/* The sampler on a simulated process: what it measures, and how many kernel files it reads. */
#include "pool/sampler.h"
#include "support/support.h"
#include "sys/futex.h"
#include "sys/scheduler.h"
#include "sys/thread.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#define SAMPLE_NS (20 * TEST_MS)

enum {
    MAX_THREADS = 5000,
    /* Above any thread id that the kernel assigns. */
    FIRST_THREAD = 1 << 23
};

static struct {
    bool is_fake;
    struct {
        uint64_t cpu_ns;
        uint64_t waited_ns;
        bool is_runnable;
        bool has_ended;
    } threads[MAX_THREADS];
    unsigned count;
    uint64_t cpu_ns;
    uint64_t now;
    unsigned files_read;
    unsigned scans;
    struct lull_sampler sampler;
} process;

TEST_WRAP(void, lull_scheduler_list, (bool (*visit)(pid_t thread, void *arg), void *arg))
{
    if (!process.is_fake) {
        TEST_REAL(lull_scheduler_list)(visit, arg);
    }
    process.scans++;
    /* Thread ids wrap around, so the kernel does not list them in ascending order. */
    for (unsigned index = process.count; index-- > 0;) {
        if (!process.threads[index].has_ended) {
            visit((pid_t)(FIRST_THREAD + index), arg);
        }
    }
}

TEST_WRAP(uint64_t, lull_scheduler_cpu_ns, (pid_t thread))
{
    return process.threads[thread - FIRST_THREAD].has_ended
               ? 0
               : process.threads[thread - FIRST_THREAD].cpu_ns;
}

TEST_WRAP(uint64_t, lull_scheduler_run_delay_ns, (pid_t thread))
{
    process.files_read++;
    return process.threads[thread - FIRST_THREAD].waited_ns;
}

TEST_WRAP(bool, lull_scheduler_is_runnable, (pid_t thread))
{
    process.files_read++;
    return process.threads[thread - FIRST_THREAD].is_runnable;
}

/* A simulated scan takes 2 us per thread. */
TEST_WRAP(int, clock_gettime, (clockid_t clock, struct timespec *time))
{
    if (!process.is_fake) {
        return TEST_REAL(clock_gettime)(clock, time);
    }
    uint64_t ns = clock == CLOCK_PROCESS_CPUTIME_ID ? process.cpu_ns
                                                    : 2 * TEST_US * process.scans * process.count;
    *time = (struct timespec){(time_t)(ns / TEST_SECOND), (long)(ns % TEST_SECOND)};
    return 0;
}

static void run_thread(unsigned index, uint64_t cpu_ns, uint64_t waited_ns)
{
    process.threads[index].cpu_ns += cpu_ns;
    process.threads[index].waited_ns += waited_ns;
    process.cpu_ns += cpu_ns;
}

/* The first simulated thread is the pool's worker. */
static struct lull_budget_sample take_sample(void)
{
    struct lull_sampler_pool pool = {(const pid_t[]){FIRST_THREAD}, 1, process.threads[0].cpu_ns};
    struct lull_budget_sample sample = {0};
    struct lull_cpu_mask cpus = {0};
    process.now += SAMPLE_NS;
    process.files_read = 0;
    lull_sampler_read(&process.sampler, &pool, process.now, &sample, &cpus);
    assert_true(process.files_read <= 3 * LULL_SAMPLER_MAX_TRACKED);
    return sample;
}

static void make_process(unsigned threads)
{
    memset(&process, 0, sizeof process);
    process.is_fake = true;
    process.count = threads;
    for (unsigned index = 0; index < threads; index++) {
        run_thread(index, 50 * TEST_US, TEST_SECOND);
    }
    take_sample();
}

static int end_process(void **state)
{
    (void)state;
    lull_sampler_free(&process.sampler);
    memset(&process, 0, sizeof process);
    return 0;
}

static void a_few_busy_threads_are_measured_exactly_after_one_scan(void **state)
{
    (void)state;
    make_process(MAX_THREADS);
    struct lull_budget_sample sample;
    for (unsigned count = 0; count < 1000; count++) {
        run_thread(0, 9 * TEST_MS, 11 * TEST_MS);
        run_thread(77, 5 * TEST_MS, 15 * TEST_MS);
        run_thread(4000, 4 * TEST_MS, 1 * TEST_MS);
        sample = take_sample();
        assert_int_equal(sample.application_ns, 9 * TEST_MS);
    }
    assert_int_equal(sample.waiting_ns, 16 * TEST_MS);
    assert_int_equal(process.files_read, 2);
    assert_int_equal(process.scans, 2);
}

static void many_busy_threads_are_estimated_at_a_bounded_cost(void **state)
{
    (void)state;
    make_process(1001);
    uint64_t random = test_seed(0);
    uint64_t waited_ns = 0;
    uint64_t estimate_ns = 0;
    for (unsigned count = 0; count < 1000; count++) {
        run_thread(1, 10 * TEST_MS, 0);
        for (unsigned index = 2; index < process.count; index++) {
            uint64_t ns = test_below(&random, 100 * TEST_US);
            run_thread(index, 10 * TEST_US, ns);
            waited_ns += ns;
        }
        estimate_ns += take_sample().waiting_ns;
    }
    assert_in_range(estimate_ns, waited_ns / 10 * 9, waited_ns / 10 * 11);
    assert_true(2 * TEST_US * process.count * (process.scans - 1) <= process.now / 400);
}

static void threads_that_come_and_go_are_followed(void **state)
{
    (void)state;
    make_process(2);
    for (unsigned index = 2; index < 100; index++) {
        process.threads[index - 1].has_ended = true;
        process.count++;
        struct lull_budget_sample sample;
        for (unsigned count = 0; count < 8; count++) {
            run_thread(index, 10 * TEST_MS, 10 * TEST_MS);
            sample = take_sample();
            assert_true(sample.waiting_ns <= 10 * TEST_MS);
        }
        assert_int_equal(sample.waiting_ns, 10 * TEST_MS);
    }
}

static void a_starved_thread_is_distinguished_from_a_sleeping_one(void **state)
{
    (void)state;
    make_process(2);
    process.threads[0].is_runnable = true;
    assert_false(take_sample().stalled);
    process.threads[1].is_runnable = true;
    assert_true(take_sample().stalled);
}

static bool find_self(pid_t thread, void *found)
{
    *(bool *)found |= thread == lull_thread_id();
    return true;
}

static void the_kernels_figures_are_parsed_correctly(void **state)
{
    (void)state;
    bool found = false;
    lull_scheduler_list(find_self, &found);
    assert_true(found);
    uint64_t before = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
    uint64_t own = TEST_REAL(lull_scheduler_cpu_ns)(lull_thread_id());
    assert_in_range(own, before, lull_read_clock(CLOCK_THREAD_CPUTIME_ID));
    assert_int_equal(TEST_REAL(lull_scheduler_cpu_ns)(FIRST_THREAD), 0);

    test_sysroot_write("proc/self/task/7/schedstat", "18446744073709551615 9876543210123 5\n");
    test_sysroot_write("proc/self/task/7/stat", "7 (a) S (b) R 1 2\n");
    test_sysroot_write("proc/self/task/8/stat", "8 (a) R (b) S 1 2\n");
    assert_int_equal(TEST_REAL(lull_scheduler_run_delay_ns)(7), 9876543210123);
    assert_int_equal(TEST_REAL(lull_scheduler_run_delay_ns)(8), 0);
    assert_true(TEST_REAL(lull_scheduler_is_runnable)(7));
    assert_false(TEST_REAL(lull_scheduler_is_runnable)(8));
    assert_false(TEST_REAL(lull_scheduler_is_runnable)(9));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_few_busy_threads_are_measured_exactly_after_one_scan,
                                  end_process),
        cmocka_unit_test_teardown(many_busy_threads_are_estimated_at_a_bounded_cost, end_process),
        cmocka_unit_test_teardown(threads_that_come_and_go_are_followed, end_process),
        cmocka_unit_test_teardown(a_starved_thread_is_distinguished_from_a_sleeping_one,
                                  end_process),
        TEST_WITH_SYSROOT(the_kernels_figures_are_parsed_correctly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
