#include "report/format.h"

#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

struct short_text format_short(const char *format, ...)
{
    struct short_text result;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct short_text format_count(double count)
{
    struct short_text digits = format_short("%.0f", fmin(count, (double)INT64_MAX));
    struct short_text result = {0};
    char *at = result.text;
    for (const char *digit = digits.text; *digit != '\0'; digit++) {
        if (digit != digits.text && strlen(digit) % 3 == 0) {
            *at++ = ',';
        }
        *at++ = *digit;
    }
    return result;
}

/* Formats the amount to three digits, in the smallest unit in which it is below 1000. */
static struct short_text format_with_unit(double amount, double step, const char *const *units)
{
    const char *const *unit = units;
    for (; amount >= 999.5 && unit[1] != NULL; unit++) {
        amount /= step;
    }
    int decimals = unit == units ? 0 : (amount < 99.95) + (amount < 9.995);
    return format_short("%.*f %s", decimals, amount, *unit);
}

struct short_text format_time(double ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s", NULL};
    return ns > 0 ? format_with_unit(ns, 1000, units) : (struct short_text){"0"};
}

struct short_text format_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    return format_with_unit(bytes, 1024, units);
}

struct short_text format_percent(double fraction)
{
    double percent = 100 * fraction;
    return format_short("%.*f%%", percent > 0 && percent < 9.95, percent);
}

/* Unicode's bidirectional controls have no width, and can reverse the text that follows them. */
static bool changes_direction(wchar_t character)
{
    return (character >= 0x202A && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

struct escaped_text escape(const char *text)
{
    static const char ellipsis[] = "...";
    struct escaped_text escaped = {.columns = 0};
    char *at = escaped.text;
    while (*text != '\0' &&
           at + MB_LEN_MAX + sizeof ellipsis < escaped.text + sizeof escaped.text) {
        wchar_t character = 0;
        mbstate_t state = {0};
        size_t bytes = mbrtowc(&character, text, strnlen(text, MB_LEN_MAX), &state);
        int width = bytes <= MB_LEN_MAX && !changes_direction(character) ? wcwidth(character) : -1;
        if (width >= 0) {
            at = mempcpy(at, text, bytes);
            text += bytes;
        } else {
            width = sprintf(at, "\\x%02x", (unsigned char)*text++);
            at += width;
        }
        escaped.columns += width;
    }
    if (*text != '\0') {
        memcpy(at, ellipsis, sizeof ellipsis);
    }
    return escaped;
}
