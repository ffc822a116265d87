/* Stores each thread's last error message. */
#include "sys/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

LULL_THREAD_LOCAL unsigned lull_error_count;
static LULL_THREAD_LOCAL const char *last_message;
static LULL_THREAD_LOCAL char formatted[LULL_ERROR_BYTES];

const char *lull_last_error(void)
{
    return last_message != NULL ? last_message : "";
}

void lull_set_error_literal(const char *message)
{
    last_message = message;
    lull_error_count++;
}

int lull_set_error(int error, const char *format, ...)
{
    /* An argument may point to the current message, so the new one is formatted separately. */
    char buffer[LULL_ERROR_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    memcpy(formatted, buffer, sizeof formatted);
    lull_set_error_literal(formatted);
    return error;
}

int lull_fail_errno(const char *action)
{
    int error = errno;
    return lull_set_error(-error, "cannot %s: %s", action, strerror(error));
}
