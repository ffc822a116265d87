#include "sys/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

LULL_THREAD_LOCAL unsigned lull_error_count;
static LULL_THREAD_LOCAL const char *last_sentence;
static LULL_THREAD_LOCAL char formatted[LULL_ERROR_BYTES];

const char *lull_last_error(void)
{
    return last_sentence != NULL ? last_sentence : "";
}

void lull_set_error_literal(const char *sentence)
{
    last_sentence = sentence;
    lull_error_count++;
}

int lull_set_error(int error, const char *format, ...)
{
    /* An argument may be the last sentence, so the new one is built beside it. */
    char draft[LULL_ERROR_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(draft, sizeof draft, format, arguments);
    va_end(arguments);
    memcpy(formatted, draft, sizeof formatted);
    lull_set_error_literal(formatted);
    return error;
}

int lull_fail_errno(const char *action)
{
    int error = errno;
    return lull_set_error(-error, "cannot %s: %s", action, strerror(error));
}
