/* The LULL_* variables, as people type them. */
#include "support/support.h"

#include "sys/settings.h"

#include <lull/job.h>
#include <lull/lull.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REFUSED UINT64_MAX
#define KIB UINT64_C(1024)

static uint64_t parse(enum lull_setting_id id, const char *text)
{
    /* A copy on the heap, so that ASan sees a read past either end. */
    char *copy = strdup(text);
    uint64_t value = 0;
    bool parsed = lull_setting_parse(lull_setting_describe(id), copy, &value);
    free(copy);
    return parsed ? value : REFUSED;
}

static void check_parse(enum lull_setting_id id, const char *text, uint64_t expected)
{
    if (parse(id, text) != expected) {
        fail_msg("\"%s\" gave %" PRIu64 ", not %" PRIu64, text, parse(id, text), expected);
    }
}

static void check_all(enum lull_setting_id id, uint64_t expected, const char *texts)
{
    char *copy = strdup(texts);
    for (char *rest = copy; rest != NULL;) {
        check_parse(id, strsep(&rest, ";"), expected);
    }
    free(copy);
}

static void words_take_any_case_blanks_and_quotes(void **state)
{
    (void)state;
    check_all(LULL_SETTING_WAIT, 0, "auto;AUTO");
    check_all(LULL_SETTING_WAIT, 3, "sleep;Sleep; sleep\t;sleep\r;sleep\r\n;\"sleep\";'SLEEP' ");
    check_all(LULL_SETTING_WAIT, REFUSED,
              ";s;slee;sleepy;spin|yield;|;spin,yield;sl eep;\"sleep;'sleep\";\";1");
}

static void lists_take_commas_blanks_and_any_case(void **state)
{
    (void)state;
    const enum lull_setting_id id = LULL_SETTING_RUNTIMES;
    check_all(id, 1, "mpi;MPI; mpi\r;'mpi';mpi,;,mpi;mpi,mpi");
    check_all(id, 6, "openmp,blas;BLAS,OpenMP;openmp blas;openmp , blas;\"openmp,\tblas\"\r\n");
    check_all(id, 7, "mpi,openmp,blas;blas,,mpi openmp");
    check_all(id, 0, "none;None;off;0;'none' ");
    check_all(id, REFUSED, ";,;, ,;omp;open mp;mpi,omp;mpi,none;none,mpi;mpi|blas;mpix;'mpi;all;1");
    assert_int_equal(lull_setting_value(id), 7);
    test_setenv("LULL_RUNTIMES", "none");
    assert_int_equal(lull_setting_value(id), 0);
    test_setenv("LULL_RUNTIMES", "mpi;blas");
    CHECK_ERROR(lull_settings_check(), -EINVAL, "mpi|openmp|blas with commas between, or none");
    test_setenv("LULL_RUNTIMES", NULL);
}

static void times_take_units(void **state)
{
    (void)state;
    const enum lull_setting_id id = LULL_SETTING_SILENCE_TIMEOUT;
    check_all(id, 90 * TEST_SECOND, "90;90s;90 S;90sec\r;90000ms;1.5m;'1.5 min';0.025h;.025h");
    check_all(id, 0, "0;off;None;\"no\";false\r");
    check_all(id, REFUSED, "1;.;.s;1999ms;25h;-5s;s;5 days;1,5m;18446744079s");
}

static void switches_take_the_usual_words(void **state)
{
    (void)state;
    check_all(LULL_SETTING_MPI_REQUIRE, 1, "on;ON;1;yes;True;'true'\r");
    check_all(LULL_SETTING_MPI_REQUIRE, 0, "off;0;No;FALSE;none");
    check_all(LULL_SETTING_MPI_REQUIRE, REFUSED, ";2;o;onn;on|off;-1");
}

static void sizes_take_units(void **state)
{
    (void)state;
    const enum lull_setting_id id = LULL_SETTING_QUEUE_SIZE;
    check_all(id, 64 * KIB,
              "65536;065536;65536b;65536 bytes;64k;64K;64 KB;64KiB;64kib\r;\"64K\";0.0625M");
    check_all(id, 1536 * KIB, "1.5M;1.50 MiB;1536k");
    check_all(id, KIB, "1024;1k");
    check_all(id, KIB << 20, "1G;1024M;1073741824");
    check_all(
        id, REFUSED,
        "0;1023;1073741825;2G;1T;-4k;k;4kk;4 k b;4x;1e6;0x1000;1,024;1.024;4096.5;1,5M;1..5M;4M4");
    /* Each of these would be a valid size if it wrapped around at 2^64. */
    check_all(id, REFUSED, "18446744073709555712;18014398509481988k;16777216.0001T");
}

static void numbers_are_whole_and_in_range(void **state)
{
    (void)state;
    check_all(LULL_SETTING_RANK, 0, "0;00");
    check_all(LULL_SETTING_RANK, 10, "10;010; 10\r;'10'");
    check_all(LULL_SETTING_SIZE, 4096, "4096");
    check_all(LULL_SETTING_RANK, REFUSED, "4096;-1;1.0;1k;1 0;ten;18446744073709551617;4294967297");
    check_all(LULL_SETTING_SIZE, REFUSED, "0;4097");
    assert_int_equal(lull_setting_describe(LULL_SETTING_SIZE)->max, LULL_MAX_HOST_RANKS);
    assert_int_equal(lull_setting_describe(LULL_SETTING_RANK)->max, LULL_MAX_HOST_RANKS - 1);
}

static void any_spelling_of_a_size_gives_that_size(void **state)
{
    (void)state;
    const char *edges[] = {"", "", " ", "\t", "\r\n"};
    const char *quotes[] = {"", "", "\"", "'"};
    const char *endings[] = {"", "b", "B", "iB", "ib"};
    uint64_t random = test_seed(0);
    for (int round = 0; round < 50000; round++) {
        uint64_t quarters = test_random(&random) >> (24 + test_below(&random, 40));
        unsigned power = (unsigned)test_below(&random, 4);
        const char *quote = quotes[test_below(&random, TEST_COUNT(quotes))];
        uint64_t style = test_random(&random);
        char text[64];
        (void)snprintf(text, sizeof text, "%s%s%" PRIu64 ".%02u%s%c%s%s%s", edges[style % 5], quote,
                       quarters / 4, (unsigned)(quarters % 4 * 25), style / 5 % 2 ? " " : "",
                       (style / 10 % 2 ? "kmgt" : "KMGT")[power], endings[style / 20 % 5], quote,
                       edges[style / 100 % 5]);
        unsigned shift = 10 * power + 8;
        bool fits = quarters > 0 && quarters <= (KIB << 30) >> shift;
        check_parse(LULL_SETTING_BACKLOG_SIZE, text, fits ? quarters << shift : REFUSED);
    }
}

static void no_text_gives_a_value_out_of_range(void **state)
{
    (void)state;
    static const char letters[] = "0019999.. \t\r\"'|-kKmgtibautospin\xff%";
    uint64_t random = test_seed(1);
    for (int round = 0; round < 100000; round++) {
        char text[32] = "";
        for (uint64_t length = test_below(&random, round % 4 == 0 ? 32 : 6); length > 0; length--) {
            text[length - 1] = letters[test_below(&random, sizeof letters - 1)];
        }
        enum lull_setting_id id = (enum lull_setting_id)test_below(&random, LULL_SETTING_COUNT);
        const struct lull_setting *setting = lull_setting_describe(id);
        uint64_t value = parse(id, text);
        if (value != REFUSED && setting->kind == LULL_SETTING_WORD) {
            const char *choice = setting->accepted;
            for (; value > 0; value--) {
                choice = strchr(choice, '|') + 1;
            }
            char word[32];
            (void)snprintf(word, sizeof word, "%.*s", (int)strcspn(choice, "|"), choice);
            assert_non_null(strcasestr(text, word));
        } else if (value != REFUSED && (value != 0 || setting->kind != LULL_SETTING_TIME)) {
            assert_in_range(value, setting->min, setting->max);
        }
    }
}

static void every_row_of_the_table_is_complete(void **state)
{
    (void)state;
    assert_null(lull_setting_describe(LULL_SETTING_COUNT));
    for (enum lull_setting_id id = 0; id < LULL_SETTING_COUNT; id++) {
        const struct lull_setting *setting = lull_setting_describe(id);
        assert_memory_equal(setting->name, "LULL_", 5);
        assert_true(setting->accepted[0] != '\0' && strchr(setting->description, '.') != NULL);
        assert_true(setting->default_text[0] == '\0' ||
                    parse(id, setting->default_text) != REFUSED);
    }
}

static void a_blank_variable_is_unset(void **state)
{
    (void)state;
    const enum lull_setting_id id = LULL_SETTING_SIZE;
    const char *blanks[] = {"", " ", "\r", "\"\"", NULL};
    for (size_t index = 0; index < TEST_COUNT(blanks); index++) {
        test_setenv("LULL_SIZE", "7");
        assert_int_equal(lull_setting_value(id), 7);
        assert_string_equal(lull_setting_text(id), "7");
        test_setenv("LULL_SIZE", blanks[index]);
        assert_null(lull_setting_text(id));
        assert_int_equal(lull_setting_value(id), 1);
        assert_int_equal(lull_settings_check(), 0);
    }
}

static void what_is_turned_off_is_unset(void **state)
{
    (void)state;
    const enum lull_setting_id ids[] = {LULL_SETTING_TRACE};
    const char *words[] = {"0", "off", "None", "\"no\"", "false\r", NULL};
    for (size_t id = 0; id < TEST_COUNT(ids); id++) {
        for (size_t word = 0; word < TEST_COUNT(words); word++) {
            test_setenv(lull_setting_describe(ids[id])->name, words[word]);
            assert_null(lull_setting_text(ids[id]));
            assert_int_equal(lull_setting_value(ids[id]), 0);
            assert_int_equal(lull_settings_check(), 0);
        }
    }
}

static void a_trace_directory_that_looks_like_a_mistake_is_refused(void **state)
{
    (void)state;
    const char *doubtful[] = {"1", "On", "yes\r", "'true'", "~", "\"~/traces\""};
    for (size_t index = 0; index < TEST_COUNT(doubtful); index++) {
        test_setenv("LULL_TRACE", doubtful[index]);
        CHECK_ERROR(lull_settings_check(), -EINVAL, "starting with / or ./");
    }
    const char *meant[] = {"./1", "./~", "2", "online", "old~", NULL};
    for (size_t index = 0; index < TEST_COUNT(meant); index++) {
        test_setenv("LULL_TRACE", meant[index]);
        assert_int_equal(lull_settings_check(), 0);
    }
}

static void check_creates_fail(void *arg)
{
    const struct lull_setting *setting = arg;
    char bad[5000] = "%s%n";
    memset(bad + 4, 'x', sizeof bad - 5);
    test_setenv(setting->name, bad);
    lull_event event;
    memset(&event, 1, sizeof event);
    lull_barrier *barrier = NULL;
    lull_engine *engine = NULL;
    if (strcmp(setting->name, "LULL_WAIT") == 0 || strcmp(setting->name, "LULL_TRACE") == 0) {
        CHECK_ERROR(lull_event_init(&event, 0), -EINVAL, setting->name);
    } else {
        CHECK(lull_event_init(&event, 0) == 0);
    }
    CHECK(lull_event_wait(&event, test_never, NULL, 1) == -ETIMEDOUT);
    CHECK_ERROR(lull_barrier_create(1, &barrier), -EINVAL, setting->accepted);
    CHECK_ERROR(lull_engine_create(NULL, &engine), -EINVAL, "%s%n");
    CHECK(lull_poll_until(test_never, NULL, lull_now() + 100 * TEST_US) == -ETIMEDOUT);
    test_setenv(setting->name, NULL);
    CHECK(lull_event_init(&event, 0) == 0);
}

static void a_bad_value_fails_the_next_create_and_names_the_valid_ones(void **state)
{
    (void)state;
    for (enum lull_setting_id id = 0; id < LULL_SETTING_COUNT; id++) {
        struct lull_setting setting = *lull_setting_describe(id);
        test_in_child(check_creates_fail, &setting);
    }
}

static void a_sysroot_must_be_a_directory(void **state)
{
    (void)state;
    const char *wrong[] = {"/proc/self/status", "/proc/self/absent", "/proc\r"};
    for (size_t index = 0; index < TEST_COUNT(wrong); index++) {
        test_setenv("LULL_SYSROOT", wrong[index]);
        CHECK_ERROR(lull_settings_check(), -EINVAL, "LULL_SYSROOT");
    }
    test_setenv("LULL_SYSROOT", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_take_any_case_blanks_and_quotes),
        cmocka_unit_test(lists_take_commas_blanks_and_any_case),
        cmocka_unit_test(switches_take_the_usual_words),
        cmocka_unit_test(sizes_take_units),
        cmocka_unit_test(times_take_units),
        cmocka_unit_test(numbers_are_whole_and_in_range),
        cmocka_unit_test(any_spelling_of_a_size_gives_that_size),
        cmocka_unit_test(no_text_gives_a_value_out_of_range),
        cmocka_unit_test(every_row_of_the_table_is_complete),
        cmocka_unit_test(a_blank_variable_is_unset),
        cmocka_unit_test(what_is_turned_off_is_unset),
        cmocka_unit_test(a_trace_directory_that_looks_like_a_mistake_is_refused),
        cmocka_unit_test(a_bad_value_fails_the_next_create_and_names_the_valid_ones),
        cmocka_unit_test(a_sysroot_must_be_a_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
