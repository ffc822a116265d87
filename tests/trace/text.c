/* liblull's own JSON output, checked against Jansson's parser. */
#include "support/support.h"

#include "trace/text.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>

enum {
    MAX_BYTES = 12,
    ROUNDS = 30000
};

/* Mostly picks bytes at the boundaries of UTF-8's and JSON's rules, and sometimes any byte. */
static void make_text(uint64_t *random, char text[MAX_BYTES + 1])
{
    static const char edges[] =
        "a\"\\\n\x1f\x7f\x80\x8f\x90\x9f\xa0\xbf\xbf\x80\xc1\xc2\xdf\xe0\xed"
        "\xef\xf0\xf4\xf5\xff";
    size_t length = test_below(random, 1 + test_below(random, MAX_BYTES + 1));
    for (size_t index = 0; index < length; index++) {
        text[index] = edges[test_below(random, sizeof edges - 1)];
        if (test_below(random, 8) == 0) {
            text[index] = (char)(1 + test_below(random, UCHAR_MAX));
        }
    }
    text[length] = '\0';
}

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    json_decref(string);
    return string != NULL;
}

/* Each byte must appear as itself or, if the text is not valid UTF-8, as \xNN. */
static void assert_encodes(const char *read, const char *text)
{
    for (const char *byte = text; *byte != '\0'; byte++) {
        if (*read == *byte) {
            read++;
            continue;
        }
        assert_false(is_utf8(text));
        assert_memory_equal(read, "\\x", 2);
        const char digits[] = {read[2], read[3], '\0'};
        assert_int_equal(strtol(digits, NULL, 16), (unsigned char)*byte);
        read += 4;
    }
    assert_string_equal(read, "");
}

static void any_bytes_become_a_json_string(void **state)
{
    (void)state;
    uint64_t random = test_seed(1);
    for (unsigned round = 0; round < ROUNDS; round++) {
        char text[MAX_BYTES + 1];
        char json[LULL_TEXT_MAX_EXPANSION * MAX_BYTES + sizeof "\"\""] = "\"";
        make_text(&random, text);
        *lull_put_literal(lull_put_text(json + 1, text), "\"") = '\0';
        assert_null(strchr(json, 0x7F));
        json_t *string = json_loads(json, JSON_DECODE_ANY, NULL);
        assert_non_null(string);
        assert_encodes(json_string_value(string), text);
        json_decref(string);
    }
}

static void a_copy_is_cut_between_characters(void **state)
{
    (void)state;
    static const char text[] = "aé€😀z";
    static const size_t lengths[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 11, 11};
    for (size_t size = 1; size <= TEST_COUNT(lengths); size++) {
        char copy[TEST_COUNT(lengths)];
        assert_int_equal(lull_text_copy(copy, size, text), lengths[size - 1]);
        assert_int_equal(strlen(copy), lengths[size - 1]);
        assert_int_equal(strncmp(copy, text, strlen(copy)), 0);
    }
    char copy[8];
    assert_int_equal(lull_text_copy(copy, sizeof copy, NULL), 0);
    assert_int_equal(lull_text_copy(copy, sizeof copy, "\x80\x80"), 2);
}

#define ASSERT_PUTS(put, value, expected)                                                          \
    do {                                                                                           \
        char text[32];                                                                             \
        *put(text, value) = '\0';                                                                  \
        assert_string_equal(text, expected);                                                       \
    } while (0)

static void numbers_are_formatted_as_json(void **state)
{
    (void)state;
    ASSERT_PUTS(lull_put_number, 0, "0");
    ASSERT_PUTS(lull_put_number, 1000, "1000");
    ASSERT_PUTS(lull_put_number, UINT64_MAX, "9223372036854775807");
    ASSERT_PUTS(lull_put_signed, INT_MIN, "-2147483648");
    ASSERT_PUTS(lull_put_time, 7, "0.007");
    ASSERT_PUTS(lull_put_time, 1234050, "1234.050");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_become_a_json_string),
        cmocka_unit_test(a_copy_is_cut_between_characters),
        cmocka_unit_test(numbers_are_formatted_as_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
