/* Formats numbers, and escapes and truncates UTF-8 strings. */
#include "trace/text.h"

#include <stdbool.h>

static bool is_continuation(unsigned char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* The length of the UTF-8 character at `text`, or 0 if none starts there (RFC 3629, section 4). */
static size_t character_length(const unsigned char *text)
{
    unsigned char lead = text[0];
    if (lead < 0xC2 || lead > 0xF4) {
        return lead < 0x80 ? 1 : 0;
    }
    /* These four would be an overlong form, a surrogate, or past the last code point. */
    if ((lead == 0xE0 && text[1] < 0xA0) || (lead == 0xF0 && text[1] < 0x90) ||
        (lead == 0xED && text[1] > 0x9F) || (lead == 0xF4 && text[1] > 0x8F)) {
        return 0;
    }
    size_t length = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    for (size_t index = 1; index < length; index++) {
        if (!is_continuation(text[index])) {
            return 0;
        }
    }
    return length;
}

size_t lull_text_copy(char *to, size_t size, const char *text)
{
    const size_t max_continuations = 3;
    text = text != NULL ? text : "";
    size_t length = strnlen(text, size - 1);
    for (size_t back = 0;
         back < max_continuations && length > 0 && is_continuation((unsigned char)text[length]);
         back++) {
        length--;
    }
    memcpy(to, text, length);
    to[length] = '\0';
    return length;
}

char *lull_put_number(char *at, uint64_t number)
{
    char digits[sizeof "9223372036854775807"];
    size_t count = 0;
    number = number < INT64_MAX ? number : INT64_MAX;
    do {
        digits[count++] = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    while (count > 0) {
        *at++ = digits[--count];
    }
    return at;
}

char *lull_put_signed(char *at, int number)
{
    int64_t wide = number;
    return wide < 0 ? lull_put_number(lull_put_literal(at, "-"), (uint64_t)-wide)
                    : lull_put_number(at, (uint64_t)wide);
}

char *lull_put_time(char *at, uint64_t ns)
{
    at = lull_put_number(at, ns / 1000);
    *at++ = '.';
    *at++ = (char)('0' + ns / 100 % 10);
    *at++ = (char)('0' + ns / 10 % 10);
    *at++ = (char)('0' + ns % 10);
    return at;
}

static char *put_hex(char *at, const char *prefix, unsigned char byte)
{
    static const char digits[] = "0123456789abcdef";
    at = lull_put_literal(at, prefix);
    *at++ = digits[byte >> 4];
    *at++ = digits[byte & 0xF];
    return at;
}

char *lull_put_text(char *at, const char *text)
{
    const unsigned char delete = 0x7F; /* JSON allows it bare, and Perfetto does not */
    const unsigned char *next = (const unsigned char *)text;
    while (*next != '\0') {
        size_t length = character_length(next);
        if (length == 0) {
            at = put_hex(at, "\\\\x", *next++);
        } else if (*next < ' ' || *next == delete) {
            at = put_hex(at, "\\u00", *next++);
        } else {
            if (*next == '"' || *next == '\\') {
                *at++ = '\\';
            }
            while (length-- > 0) {
                *at++ = (char)*next++;
            }
        }
    }
    return at;
}
