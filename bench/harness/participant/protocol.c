/* Parses, sends and receives the protocol's lines. */
#include "harness/participant/protocol.h"

#include "harness/participant/util.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

const char *protocol_find(const char *line, const char *key)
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

bool protocol_matches(const char *line, const char *key, const char *value)
{
    const char *found = protocol_find(line, key);
    size_t length = strlen(value);
    return found != NULL && strcspn(found, " ") == length && strncmp(found, value, length) == 0;
}

uint64_t protocol_number(const char *line, const char *key, uint64_t fallback)
{
    const char *found = protocol_find(line, key);
    return found != NULL ? strtoull(found, NULL, 10) : fallback;
}

bool protocol_send(int fd, const char *line)
{
    char whole[PROTOCOL_LINE_BYTES] = "";
    bench_append(whole, sizeof whole, "%s\n", line);
    size_t length = strlen(whole);
    return send(fd, whole, length, MSG_NOSIGNAL) == (ssize_t)length;
}

bool protocol_receive(int fd, char line[PROTOCOL_LINE_BYTES])
{
    size_t used = 0;
    while (used < PROTOCOL_LINE_BYTES) {
        ssize_t got = recv(fd, line + used, PROTOCOL_LINE_BYTES - used, 0);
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
