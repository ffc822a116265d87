/*
 * The format in which the harness and its participants communicate: lines of space-separated
 * key=value words. docs/internals/benchmarks.md lists the commands and replies.
 */
#ifndef LULL_BENCH_PARTICIPANT_PROTOCOL_H
#define LULL_BENCH_PARTICIPANT_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PROTOCOL_LINE_BYTES = 512
};

/* Returns the value of `key`, which ends at a space or at the end of the line, or else NULL. */
const char *protocol_find(const char *line, const char *key);

/* Whether the line has `key` with exactly the value `value`. */
bool protocol_matches(const char *line, const char *key, const char *value);

/* Returns the value of `key` as a decimal number, or `fallback` if the line lacks the key. */
uint64_t protocol_number(const char *line, const char *key, uint64_t fallback);

/* Sends the line followed by a newline. Returns false if the other end has disconnected. */
bool protocol_send(int fd, const char *line);

/*
 * Receives a line and removes its newline. Returns false at the end of the stream, on an error, or
 * if the line is too long. The two ends strictly alternate, so no data can follow the newline.
 */
bool protocol_receive(int fd, char line[PROTOCOL_LINE_BYTES]);

#endif
