/* The version, error messages, and option structs from other releases. */
#include "support/support.h"

#include <lull/lull.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void the_version_has_three_numbers(void **state)
{
    (void)state;
    const char *text = lull_version();
    for (int part = 0; part < 3; part++) {
        size_t digits = strspn(text, "0123456789");
        assert_true(digits > 0 && text[digits] == (part < 2 ? '.' : '\0'));
        text += digits + 1;
    }
}

#if LULL_VERSION < LULL_MAKE_VERSION(0, 2, 0)
#error "the preprocessor must be able to compare versions"
#endif

static void the_version_agrees_with_the_macros_and_the_build(void **state)
{
    (void)state;
    char text[32];
    (void)snprintf(text, sizeof text, "%d.%d.%d", LULL_VERSION_MAJOR, LULL_VERSION_MINOR,
                   LULL_VERSION_PATCH);
    assert_string_equal(lull_version(), text);
    assert_string_equal(LULL_VERSION_STRING, text);
    assert_string_equal(TEST_PROJECT_VERSION, text);
    assert_true(LULL_MAKE_VERSION(0, 1, 999) < LULL_MAKE_VERSION(0, 2, 0));
    assert_true(LULL_MAKE_VERSION(0, 999, 999) < LULL_MAKE_VERSION(1, 0, 0));
}

static void fail_on_a_new_thread(void *arg, unsigned index)
{
    (void)arg;
    CHECK(strcmp(lull_last_error(), "") == 0);
    CHECK_ERROR(lull_set_error(-EPIPE, "thread %u", index), -EPIPE, "thread 0");
}

static void each_thread_has_its_own_error_message(void **state)
{
    (void)state;
    assert_int_equal(lull_set_error(-EIO, "%d%% of %s", 5, "%n"), -EIO);
    test_team_run(1, fail_on_a_new_thread, NULL);
    assert_int_equal(lull_poll_until(test_always, NULL, 0), 0);
    assert_string_equal(lull_last_error(), "5% of %n");
}

static void a_message_may_quote_the_last_and_is_truncated(void **state)
{
    (void)state;
    lull_set_error(-EIO, "inner");
    lull_set_error(-EIO, "outer: %s, %s", lull_last_error(), lull_last_error());
    assert_string_equal(lull_last_error(), "outer: inner, inner");
    for (int round = 0; round < 10; round++) {
        lull_set_error(-EIO, "%s%s", lull_last_error(), lull_last_error());
    }
    assert_int_equal(strlen(lull_last_error()), 255);
}

/* Exactly `size` bytes, so that ASan sees a read past them. */
static unsigned char *options_of_size(size_t size, const void *known, size_t known_size)
{
    unsigned char *options = test_allocate(size);
    memcpy(options, known, size < known_size ? size : known_size);
    memcpy(options, &size, sizeof size);
    return options;
}

static void options_of_any_release_are_copied(void **state)
{
    (void)state;
    const size_t current[4] = {0, 11, 22, 33};
    size_t copy[4] = {9, 9, 9, 9};
    assert_int_equal(lull_options_copy(copy, sizeof copy, NULL, "my_options"), 0);
    assert_true(copy[1] == 0 && copy[2] == 0 && copy[3] == 0);
    for (size_t words = 1; words <= 8; words++) {
        unsigned char *given = options_of_size(words * sizeof(size_t), current, sizeof current);
        memset(copy, 0xff, sizeof copy);
        assert_int_equal(lull_options_copy(copy, sizeof copy, given, "my_options"), 0);
        for (size_t word = 1; word < 4; word++) {
            assert_int_equal(copy[word], word < words ? current[word] : 0);
        }
        for (size_t byte = sizeof copy; byte < words * sizeof(size_t); byte++) {
            given[byte] = 1;
            CHECK_ERROR(lull_options_copy(copy, sizeof copy, given, "my_options"), -E2BIG,
                        "my_options");
            given[byte] = 0;
        }
        free(given);
    }
}

static void a_size_that_cannot_be_right_is_refused(void **state)
{
    (void)state;
    const size_t sizes[] = {0, 1, sizeof(size_t) - 1, sizeof(size_t) + 1, 1 << 20, SIZE_MAX};
    for (size_t index = 0; index < TEST_COUNT(sizes); index++) {
        size_t copy[4];
        CHECK_ERROR(lull_options_copy(copy, sizeof copy, &sizes[index], "my_options"), -EINVAL,
                    "my_options");
    }
}

static int idle(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    return 0;
}

static void fire(lull_timer *timer, void *arg)
{
    (void)timer;
    (void)arg;
}

static int create_engine(lull_engine *unused, const void *options)
{
    (void)unused;
    lull_engine *engine = NULL;
    int result = lull_engine_create(options, &engine);
    lull_engine_destroy(engine);
    return result;
}

static int add_source(lull_engine *engine, const void *options)
{
    return lull_source_add(engine, options, NULL);
}

static int add_timer(lull_engine *engine, const void *options)
{
    return lull_timer_add(engine, options, NULL);
}

static int start_thread(lull_engine *engine, const void *options)
{
    int result = lull_progress_thread_start(engine, options);
    return result < 0 ? result : lull_progress_thread_stop(engine);
}

static void check_sizes(int (*call)(lull_engine *engine, const void *options), const char *type,
                        const void *known, size_t min_size, size_t known_size)
{
    lull_engine *engine = NULL;
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    for (size_t size = min_size; size <= known_size + 16; size += sizeof(size_t)) {
        unsigned char *given = options_of_size(size, known, known_size);
        assert_int_equal(call(engine, given), 0);
        if (size > known_size) {
            given[size - 1] = 1;
            CHECK_ERROR(call(engine, given), -E2BIG, type);
        }
        free(given);
    }
    CHECK_ERROR(call(engine, known), -EINVAL, type);
    assert_true(lull_progress(engine) >= 0);
    lull_engine_destroy(engine);
}

static void every_struct_may_be_older_or_newer(void **state)
{
    (void)state;
    check_sizes(create_engine, "lull_engine_options", &(lull_engine_options){0}, sizeof(size_t),
                sizeof(lull_engine_options));
    check_sizes(add_source, "lull_source_options", &(lull_source_options){.poll = idle},
                offsetof(lull_source_options, pending), sizeof(lull_source_options));
    check_sizes(add_timer, "lull_timer_options", &(lull_timer_options){.fire = fire},
                offsetof(lull_timer_options, release), sizeof(lull_timer_options));
    check_sizes(start_thread, "lull_progress_thread_options", &(lull_progress_thread_options){0},
                sizeof(size_t), sizeof(lull_progress_thread_options));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_version_has_three_numbers),
        cmocka_unit_test(the_version_agrees_with_the_macros_and_the_build),
        cmocka_unit_test(each_thread_has_its_own_error_message),
        cmocka_unit_test(a_message_may_quote_the_last_and_is_truncated),
        cmocka_unit_test(options_of_any_release_are_copied),
        cmocka_unit_test(a_size_that_cannot_be_right_is_refused),
        cmocka_unit_test(every_struct_may_be_older_or_newer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
