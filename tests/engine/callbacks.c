/* Waits inside a callback whose conditions already hold, and callbacks that leave by longjmp(). */
#include "fixture.h"

#include <errno.h>

static void run_in_callback(void (*call)(void *arg), void *arg)
{
    assert_int_equal(lull_engine_post(engine, call, arg), 0);
    assert_int_equal(lull_progress(engine), 1);
}

static void wait_for_tokens(void *other)
{
    const uint64_t deadlines[] = {0, 1, LULL_FOREVER};
    lull_event event = {0};
    for (size_t index = 0; index < TEST_COUNT(deadlines); index++) {
        /* Each wait must take exactly one token, so it calls its condition once. */
        atomic_uint tokens = 5;
        CHECK(lull_event_wait(&event, test_take_one, &tokens, deadlines[index]) == 0);
        CHECK(lull_poll_until(test_take_one, &tokens, deadlines[index]) == 0);
        CHECK(lull_progress_until(engine, test_take_one, &tokens, deadlines[index]) == 0);
        CHECK(lull_progress_until(other, test_take_one, &tokens, deadlines[index]) == 0);
        CHECK(tokens == 1);
    }
}

static void a_wait_whose_condition_holds_succeeds(void **state)
{
    (void)state;
    lull_engine *other = NULL;
    assert_int_equal(lull_engine_create(NULL, &other), 0);
    run_in_callback(wait_for_tokens, other);
    lull_engine_destroy(other);
}

static void complete_phase(lull_barrier *barrier, unsigned parties, unsigned last)
{
    for (unsigned party = 0; party < parties; party++) {
        if (party != last) {
            CHECK_ERROR(lull_barrier_wait(barrier, last, LULL_FOREVER), -EDEADLK, "callback");
            CHECK_ERROR(lull_barrier_test(barrier, last), -EINVAL, "not arrived");
            CHECK(lull_barrier_arrive(barrier, party) == 0);
            CHECK_ERROR(lull_barrier_wait(barrier, party, LULL_FOREVER), -EDEADLK, "callback");
        }
    }
    CHECK(lull_barrier_wait(barrier, last, LULL_FOREVER) == 0);
    for (unsigned party = 0; party < parties; party++) {
        CHECK(party == last || lull_barrier_wait(barrier, party, LULL_FOREVER) == 0);
    }
}

static void use_barriers(void *unused)
{
    (void)unused;
    /* The largest of these have three levels in their trees. */
    for (unsigned parties = 1; parties <= 21; parties++) {
        lull_barrier *barrier = NULL;
        CHECK(lull_barrier_create(parties, &barrier) == 0);
        for (unsigned last = 0; last < parties; last++) {
            complete_phase(barrier, parties, last);
        }
        lull_barrier_destroy(barrier);
    }
}

static void a_barrier_admits_a_party_that_need_not_wait(void **state)
{
    (void)state;
    run_in_callback(use_barriers, NULL);
}

static jmp_buf outside;

static int jump_from_poll(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    longjmp(outside, 1);
}

static void leave_a_callback(void)
{
    if (setjmp(outside) == 0) {
        lull_progress(engine);
        test_die(__FILE__, __LINE__, "the callback returned");
    }
}

static void check_errors_name_the_cause(void)
{
    lull_event event = {0};
    lull_engine *other = NULL;
    CHECK(lull_engine_create(NULL, &other) == 0);
    CHECK_ERROR(lull_event_wait(&event, test_never, NULL, 1), -EDEADLK, "longjmp");
    CHECK_ERROR(lull_progress_until(other, test_never, NULL, 1), -EDEADLK, "exception");
    CHECK(lull_event_wait(&event, test_always, NULL, 1) == 0);
    CHECK(lull_progress(other) == 0);
    lull_engine_destroy(other);
}

static void destroying_the_engine_undoes_a_longjmp(void **state)
{
    (void)state;
    atomic_uint releases = 0;
    add_source(
        (lull_source_options){.poll = jump_from_poll, .release = count_call, .arg = &releases});
    leave_a_callback();
    check_errors_name_the_cause();
    CHECK_ERROR(lull_progress(engine), -EDEADLK, "longjmp");
    lull_engine_destroy(engine);
    engine = NULL;
    assert_int_equal(releases, 1);
    assert_int_equal(lull_poll_until(test_never, NULL, 1), -ETIMEDOUT);
}

static void destroy_in_callback(void *unused)
{
    (void)unused;
    lull_engine_destroy(engine);
    engine = NULL;
    CHECK(lull_poll_until(test_never, NULL, 1) == -EDEADLK);
}

static void another_engines_callback_may_destroy_the_engine(void **state)
{
    (void)state;
    lull_engine *other = NULL;
    assert_int_equal(lull_engine_create(NULL, &other), 0);
    add_source((lull_source_options){.poll = jump_from_poll});
    leave_a_callback();
    assert_int_equal(lull_engine_post(other, destroy_in_callback, NULL), 0);
    assert_int_equal(lull_progress(other), 1);
    assert_int_equal(lull_poll_until(test_never, NULL, 1), -ETIMEDOUT);
    lull_engine_destroy(other);
}

static void leave_an_inner_callback(void *unused)
{
    (void)unused;
    leave_a_callback();
}

static void a_longjmp_may_end_in_an_outer_callback(void **state)
{
    (void)state;
    atomic_uint releases = 0;
    lull_engine *outer = NULL;
    assert_int_equal(lull_engine_create(NULL, &outer), 0);
    add_source(
        (lull_source_options){.poll = jump_from_poll, .release = count_call, .arg = &releases});
    assert_int_equal(lull_engine_post(outer, leave_an_inner_callback, NULL), 0);
    assert_int_equal(lull_progress(outer), 1);
    lull_engine_destroy(outer);
    lull_engine_destroy(engine);
    engine = NULL;
    assert_int_equal(releases, 1);
    assert_int_equal(lull_poll_until(test_never, NULL, 1), -ETIMEDOUT);
}

static int remove_own_source(lull_source *source, void *arg)
{
    (void)arg;
    lull_source_remove(source);
    return 0;
}

static void jump_from_release(void *arg)
{
    jump_from_poll(NULL, arg);
}

static void *destroy_engine(void *unused)
{
    lull_engine_destroy(engine);
    return unused;
}

static void outlive_the_engine(void *options)
{
    CHECK(lull_engine_create(NULL, &engine) == 0);
    add_source(*(lull_source_options *)options);
    leave_a_callback();
    test_thread_join(test_thread_start(destroy_engine, NULL));
    check_errors_name_the_cause();
}

/* The thread stays inside the callback for good, so this runs in a child. */
static void another_thread_may_destroy_the_engine(void **state)
{
    (void)state;
    test_in_child(outlive_the_engine, &(lull_source_options){.poll = jump_from_poll});
    test_in_child(outlive_the_engine,
                  &(lull_source_options){.poll = remove_own_source, .release = jump_from_release});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_wait_whose_condition_holds_succeeds),
        ENGINE_TEST(a_barrier_admits_a_party_that_need_not_wait),
        ENGINE_TEST(destroying_the_engine_undoes_a_longjmp),
        ENGINE_TEST(another_engines_callback_may_destroy_the_engine),
        ENGINE_TEST(a_longjmp_may_end_in_an_outer_callback),
        cmocka_unit_test(another_thread_may_destroy_the_engine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
