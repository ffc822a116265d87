/* Lines of space-separated key=value words: what the harness and its subjects say to each other. */
#ifndef LULL_BENCH_WORDS_H
#define LULL_BENCH_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WORDS_LINE_BYTES = 512
};

/* Where the value of `key` starts, or NULL. It ends at a space or at the end of the line. */
const char *words_find(const char *line, const char *key);

/* Whether `key` is there and its whole value is `value`. */
bool words_say(const char *line, const char *key, const char *value);

uint64_t words_number(const char *line, const char *key, uint64_t fallback);

/* Appends to the string in `text`. The process ends if the result does not fit in `size`. */
void words_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sends the line and a newline. False if the other end has gone. */
bool words_send(int fd, const char *line);

/*
 * Receives a line, without its newline. False at the end of the stream, on an error and if the line
 * is too long. The two ends take turns to speak, so nothing follows the newline.
 */
bool words_receive(int fd, char line[WORDS_LINE_BYTES]);

#endif
