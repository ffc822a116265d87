#include "harness/participant/protocol.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

const char *words_find(const char *line, const char *key)
{
    size_t length = strlen(key);
    while (*line != '\0') {
        if (strncmp(line, key, length) == 0 && line[length] == '=')
            return line + length + 1;
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return NULL;
}

bool words_say(const char *line, const char *key, const char *value)
{
    const char *found = words_find(line, key);
    size_t length = strlen(value);
    return found != NULL && strcspn(found, " ") == length && strncmp(found, value, length) == 0;
}

uint64_t words_number(const char *line, const char *key, uint64_t fallback)
{
    const char *found = words_find(line, key);
    return found != NULL ? strtoull(found, NULL, 10) : fallback;
}

void words_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
    if (added < 0 || (size_t)added >= size - used)
        errx(EXIT_FAILURE, "a text is over its limit of %zu bytes: %.60s...", size - 1, text);
}

bool words_send(int fd, const char *line)
{
    char whole[WORDS_LINE_BYTES] = "";
    words_append(whole, sizeof whole, "%s\n", line);
    size_t length = strlen(whole);
    return send(fd, whole, length, MSG_NOSIGNAL) == (ssize_t)length;
}

bool words_receive(int fd, char line[WORDS_LINE_BYTES])
{
    size_t used = 0;
    while (used < WORDS_LINE_BYTES) {
        ssize_t got = recv(fd, line + used, WORDS_LINE_BYTES - used, 0);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return false;
        used += (size_t)got;
        if (line[used - 1] == '\n') {
            line[used - 1] = '\0';
            return true;
        }
    }
    return false;
}
