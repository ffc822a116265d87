/*
 * Fails each allocation and system call of joining a job in turn, in one of two ranks. Both ranks
 * then try again. LULL_TRANSPORT selects the transport.
 *
 * A join must end with some message, and if that one fails, only one rank has joined. That rank
 * must then find that its job has failed.
 */
#include "faults/inject.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_RETRY_NS (200 * TEST_MS)

static unsigned faulty_rank;

static void run_rank(unsigned rank, int (*join)(lull_job **out))
{
    char name[32];
    (void)snprintf(name, sizeof name, "faults-%d", getppid());
    test_setenv("LULL_JOB", name);
    test_setenv("LULL_RANK", rank == 0 ? "0" : "1");
    test_setenv("LULL_SIZE", "2");
    lull_job *job = NULL;
    int result = join(&job);
    for (uint64_t ns = FIRST_RETRY_NS; result < 0 && !atomic_load(&trial->ranks_disagree);
         ns *= 2) {
        CHECK(trial->fault != FAULT_NONE && lull_last_error()[0] != '\0');
        test_forget_error();
        result = lull_job_join(&test_job_options, lull_now() + ns, &job);
    }
    if (result == 0 && use_joined_job(job) < 0) {
        CHECK(trial->fault != FAULT_NONE);
        atomic_store(&trial->ranks_disagree, true);
    }
}

static int join_without_faults(lull_job **out)
{
    return lull_job_join(&test_job_options, LULL_FOREVER, out);
}

static int join_with_a_fault(lull_job **out)
{
    attempt_begin();
    int result = join_without_faults(out);
    attempt_was_refused(result, "lull_job_join");
    return result;
}

static void run_faulty_rank(void)
{
    run_rank(faulty_rank, join_with_a_fault);
}

static void run_healthy_rank(void)
{
    run_rank(1 - faulty_rank, join_without_faults);
}

/* Initialising libfabric is slow, so it is done once here and the children inherit it. */
static void start_libfabric(void)
{
    void *library = dlopen("libfabric.so.1", RTLD_NOW);
    assert_non_null(library);
    int (*get_parameters)(void **list, int *count) = NULL;
    void (*free_parameters)(void *list) = NULL;
    *(void **)&get_parameters = dlsym(library, "fi_getparams");
    *(void **)&free_parameters = dlsym(library, "fi_freeparams");
    void *list = NULL;
    assert_int_equal(get_parameters(&list, &(int){0}), 0);
    free_parameters(list);
}

static void fail_in(unsigned rank)
{
    faulty_rank = rank;
    if (getenv("LULL_TRANSPORT") == NULL) {
        inject_all(run_faulty_rank, run_healthy_rank, 20);
    } else {
        start_libfabric();
        /* There is no descriptor limit here, because it would test libfabric and not lull. */
        assert_true(inject_each(FAULT_ONE, run_faulty_rank, run_healthy_rank) >= 40);
    }
}

static void faults_in_the_first_rank(void **state)
{
    (void)state;
    fail_in(0);
}

static void faults_in_the_second_rank(void **state)
{
    (void)state;
    fail_in(1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(faults_in_the_first_rank),
                                       cmocka_unit_test(faults_in_the_second_rank)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
