/* Starting lull's own threads on given CPUs. */
#include "sys/spawn.h"
#include "support/support.h"

#include <dlfcn.h>
#include <errno.h>

static void *record_cpus(void *mask)
{
    CHECK(sched_getaffinity(0, sizeof(cpu_set_t), mask) == 0);
    return mask;
}

static int spawn_on(int cpu, pthread_t *thread, cpu_set_t *recorded)
{
    struct lull_cpu_mask mask;
    CPU_ZERO(recorded);
    CHECK(lull_spawn_choose_cpus("the thread", &cpu, 1, &mask) == 0);
    return lull_spawn(thread, "the thread", &mask, record_cpus, recorded);
}

static void a_thread_is_pinned_before_it_runs(void **state)
{
    (void)state;
    int cpu = sched_getcpu();
    pthread_t thread;
    cpu_set_t recorded;
    void *result = NULL;
    assert_int_equal(spawn_on(cpu, &thread, &recorded), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_ptr_equal(result, &recorded);
    assert_int_equal(CPU_COUNT(&recorded), 1);
    assert_true(CPU_ISSET((size_t)cpu, &recorded));
}

/* glibc loads this library when it first cancels a thread. */
static bool unwinder_is_loaded(void)
{
    return dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

static void a_refused_mask_runs_nothing_and_cancels_no_thread(void **state)
{
    (void)state;
    bool was_loaded = unwinder_is_loaded();
    for (int round = 0; round < 100; round++) {
        pthread_t thread;
        cpu_set_t recorded;
        CHECK_ERROR(spawn_on(LULL_MAX_CPUS - 1, &thread, &recorded), -EINVAL, "none of its CPUs");
        assert_int_equal(CPU_COUNT(&recorded), 0);
    }
    assert_int_equal(unwinder_is_loaded(), was_loaded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_is_pinned_before_it_runs),
        cmocka_unit_test(a_refused_mask_runs_nothing_and_cancels_no_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
