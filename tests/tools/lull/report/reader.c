/* Checks the streaming reader against Jansson, which reads the whole text at once. */
#include "support/support.h"

#include "report/reader.h"

#include <stdlib.h>
#include <string.h>

static struct reader reader;

static json_t *random_string(uint64_t *random)
{
    static const char *const pieces[] = {"a",  "{",  "}",  "[", "]", ",",
                                         "\"", "\\", "\n", " ", "é", "😀"};
    char text[64];
    char *end = text;
    for (uint64_t count = test_below(random, 8); count > 0; count--) {
        end = stpcpy(end, pieces[test_below(random, TEST_COUNT(pieces))]);
    }
    return json_stringn(text, (size_t)(end - text));
}

static json_t *random_events(uint64_t *random, uint64_t count)
{
    json_t *events = json_array();
    for (; count > 0; count--) {
        json_t *key = random_string(random);
        json_array_append_new(events,
                              json_pack("{so sf s{s[b n {}] so}}", "name", random_string(random),
                                        "ts", -1e-9 * (double)test_below(random, 4096), "args",
                                        "list", (int)test_below(random, 2), json_string_value(key),
                                        random_string(random)));
        json_decref(key);
    }
    return events;
}

/* Serialises the events with random indentation, escapes and line endings. */
static char *random_layout(uint64_t *random, const json_t *events)
{
    size_t flags = JSON_INDENT(test_below(random, 4));
    flags |= test_below(random, 2) == 0 ? JSON_ENSURE_ASCII : JSON_COMPACT;
    char *dumped = json_dumps(events, flags);
    char *text = test_allocate(2 * strlen(dumped) + 1);
    bool crlf = test_below(random, 2) == 0;
    char *end = text;
    for (const char *byte = dumped; *byte != '\0'; byte++) {
        if (*byte == '\n' && crlf) {
            *end++ = '\r';
        }
        *end++ = *byte;
    }
    free(dumped);
    return text;
}

/* Reads the text to its end, and appends the events to `parsed`. */
static enum reader_result read_all(const char *text, size_t size, json_t *parsed)
{
    FILE *file = fmemopen((void *)text, strlen(text), "r");
    reader_init(&reader, file, size);
    enum reader_result result = READER_EVENT;
    while (result == READER_EVENT) {
        json_t *event = NULL;
        result = reader_next(&reader, &event);
        assert_int_equal(event != NULL, result == READER_EVENT);
        json_array_append_new(parsed, event);
    }
    assert_int_equal(fclose(file), 0);
    return result;
}

static void any_layout_gives_the_same_events(void **state)
{
    (void)state;
    uint64_t random = test_seed(1);
    for (unsigned round = 0; round < 60; round++) {
        /* Some are several times the size of the buffer. */
        json_t *events = random_events(&random, round < 2 ? 4000 : test_below(&random, 20));
        json_t *parsed = json_array();
        char *text = random_layout(&random, events);
        assert_int_equal(read_all(text, SIZE_MAX, parsed), READER_END);
        assert_true(json_equal(parsed, events));
        free(text);
        json_decref(parsed);
        json_decref(events);
    }
}

static void truncation_anywhere_loses_only_the_last_event(void **state)
{
    (void)state;
    uint64_t random = test_seed(2);
    for (unsigned round = 0; round < 12; round++) {
        json_t *events = random_events(&random, 3);
        char *text = random_layout(&random, events);
        size_t whole = 0;
        for (size_t size = 0; text[size] != '\0'; size++) {
            char *closed = memcpy(test_allocate(size + 2), text, size);
            closed[size] = ']';
            json_t *prefix = json_loads(closed, 0, NULL);
            whole = prefix != NULL ? json_array_size(prefix) : whole;
            json_decref(prefix);
            json_t *parsed = json_array();
            assert_int_equal(read_all(text, size, parsed), READER_TRUNCATED);
            assert_int_equal(json_array_size(parsed), whole);
            closed[size] = '\n';
            assert_int_equal(read_all(closed, SIZE_MAX, parsed), READER_TRUNCATED);
            json_decref(parsed);
            free(closed);
        }
        free(text);
        json_decref(events);
    }
}

static void damage_is_found_on_the_line_where_jansson_finds_it(void **state)
{
    (void)state;
    static const char bytes[] = "{}[],:\"\\x \xff";
    uint64_t random = test_seed(3);
    unsigned refused = 0;
    for (unsigned round = 0; round < 2000; round++) {
        json_t *events = random_events(&random, 4);
        json_t *parsed = json_array();
        char *text = random_layout(&random, events);
        text[1 + test_below(&random, strlen(text) / 2)] =
            bytes[test_below(&random, sizeof bytes - 1)];
        json_error_t error;
        json_t *expected = json_loads(text, JSON_DECODE_INT_AS_REAL, &error);
        enum reader_result result = read_all(text, SIZE_MAX, parsed);
        if (expected != NULL) {
            /* The reader also refuses an element that is no object. */
            assert_true(result == READER_BAD || json_equal(parsed, expected));
        } else {
            assert_int_equal(result, READER_BAD);
            /*
             * Between events the reader is stricter than Jansson, except that it allows a trailing
             * comma.
             */
            bool is_janssons = strstr(reader.problem, " near ") != NULL;
            assert_in_range(reader.line, is_janssons ? error.line : 1, error.line + !is_janssons);
            refused++;
        }
        free(text);
        json_decref(expected);
        json_decref(parsed);
        json_decref(events);
    }
    assert_true(refused > 500);
}

static void an_unterminated_event_is_refused_at_the_size_limit(void **state)
{
    (void)state;
    const size_t size = 16 * READER_MAX_EVENT_BYTES;
    char *text = memset(test_allocate(size + 1), 'a', size);
    *stpcpy(text, "[\n{\"name\":\"") = 'a';
    json_t *parsed = json_array();
    assert_int_equal(read_all(text, SIZE_MAX, parsed), READER_BAD);
    assert_int_equal(reader.line, 2);
    assert_non_null(strstr(reader.problem, "64 KiB"));
    assert_true(reader.bytes_read <= sizeof reader.buffer);
    json_decref(parsed);
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_gives_the_same_events),
        cmocka_unit_test(truncation_anywhere_loses_only_the_last_event),
        cmocka_unit_test(damage_is_found_on_the_line_where_jansson_finds_it),
        cmocka_unit_test(an_unterminated_event_is_refused_at_the_size_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
