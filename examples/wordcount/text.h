/* Cutting files into slices, and slices into words. */
#ifndef WORDCOUNT_TEXT_H
#define WORDCOUNT_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TEXT_END INT64_MAX

typedef void (*word_fn)(const char *word, size_t size, void *arg);

/*
 * The size of a file that any rank can open and seek in, or -1 for the rest: pipes, devices,
 * standard input under any name, and whatever cannot be found.
 */
int64_t text_shared_size(const char *name);

/*
 * Calls `found` for each word that starts in the bytes from `start` up to `end`. "-" is standard
 * input. Returns false, after a message, if the file cannot be read.
 */
bool text_read_words(const char *name, int64_t start, int64_t end, word_fn found, void *arg);

#endif
