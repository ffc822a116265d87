#include "report/reader.h"

#include <string.h>

/*
 * Jansson reports the position before a truncated UTF-8 character, which has at most this many
 * bytes.
 */
enum {
    MAX_PARTIAL_BYTES = 3
};

void reader_init(struct reader *reader, FILE *file, uint64_t size)
{
    *reader = (struct reader){.line = 1, .file = file, .size = size, .next_line = 1};
}

/*
 * Refills the buffer so that it would hold an event of the maximum size. Returns the number of
 * unread bytes.
 */
static size_t fill(struct reader *reader)
{
    size_t ahead = reader->filled - reader->next;
    uint64_t left = reader->size - reader->bytes_read;
    if (ahead >= READER_MAX_EVENT_BYTES || left == 0 || feof(reader->file) ||
        ferror(reader->file)) {
        return ahead;
    }
    memmove(reader->buffer, reader->buffer + reader->next, ahead);
    size_t room = sizeof reader->buffer - ahead;
    size_t got = fread(reader->buffer + ahead, 1, left < room ? (size_t)left : room, reader->file);
    reader->bytes_read += got;
    reader->next = 0;
    reader->filled = ahead + got;
    return reader->filled;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Skips white space. Returns the next byte without consuming it, or EOF. */
static int peek(struct reader *reader)
{
    for (; fill(reader) > 0; reader->next++) {
        char byte = reader->buffer[reader->next];
        if (!is_blank(byte)) {
            reader->line = reader->next_line;
            return (unsigned char)byte;
        }
        reader->next_line += byte == '\n';
    }
    return EOF;
}

static enum reader_result fail(struct reader *reader, const char *problem)
{
    (void)snprintf(reader->problem, sizeof reader->problem, "%s", problem);
    return READER_BAD;
}

static enum reader_result end_of_input(const struct reader *reader)
{
    return ferror(reader->file) ? READER_UNREADABLE : READER_TRUNCATED;
}

/* The length of the object at `text`, or 0 if it does not end within `size` bytes. */
static size_t object_length(const char *text, size_t size, uint64_t *lines)
{
    size_t depth = 0;
    bool in_string = false;
    for (size_t index = 0; index < size; index++) {
        char byte = text[index];
        if (byte == '"') {
            in_string = !in_string;
        } else if (in_string) {
            index += byte == '\\';
        } else if (byte == '\n') {
            ++*lines;
        } else if (byte == '{') {
            depth++;
        } else if (byte == '}' && --depth == 0) {
            return index + 1;
        }
    }
    return 0;
}

static json_t *parse(struct reader *reader, size_t length, json_error_t *error)
{
    json_t *event =
        json_loadb(reader->buffer + reader->next, length, JSON_DECODE_INT_AS_REAL, error);
    if (event == NULL && error->line > 1) {
        reader->line += (uint64_t)error->line - 1;
    }
    return event;
}

/*
 * An object with no closing brace counts as truncated, unless it has a syntax error before the
 * input ends.
 */
static enum reader_result diagnose_unterminated(struct reader *reader, size_t length)
{
    bool is_long = length == READER_MAX_EVENT_BYTES;
    /* An editor may have added a final newline, even in the middle of a string. */
    while (is_blank(reader->buffer[reader->next + length - 1])) {
        length--;
    }
    json_error_t error;
    json_decref(parse(reader, length, &error));
    if ((size_t)error.position + MAX_PARTIAL_BYTES < length) {
        return fail(reader, error.text);
    }
    if (is_long) {
        reader->line = reader->next_line;
        return fail(reader, "an event is longer than 64 KiB");
    }
    return end_of_input(reader);
}

static enum reader_result read_event(struct reader *reader, json_t **event)
{
    size_t ahead = fill(reader);
    ahead = ahead < READER_MAX_EVENT_BYTES ? ahead : READER_MAX_EVENT_BYTES;
    uint64_t lines = 0;
    size_t length = object_length(reader->buffer + reader->next, ahead, &lines);
    if (length == 0) {
        return diagnose_unterminated(reader, ahead);
    }
    json_error_t error;
    *event = parse(reader, length, &error);
    reader->next += length;
    reader->next_line += lines;
    return *event != NULL ? READER_EVENT : fail(reader, error.text);
}

static bool starts_with(struct reader *reader, const char *mark)
{
    return fill(reader) >= strlen(mark) && memcmp(reader->buffer, mark, strlen(mark)) == 0;
}

static const char *explain_start(struct reader *reader)
{
    if (starts_with(reader, "\xFF\xFE") || starts_with(reader, "\xFE\xFF")) {
        return "it is in UTF-16; save it as UTF-8";
    }
    if (starts_with(reader, "\x1F\x8B")) {
        return "it is compressed; use zcat FILE | lull report -";
    }
    return "it does not start with '['";
}

static enum reader_result read_end(struct reader *reader)
{
    reader->next++;
    return peek(reader) == EOF ? READER_END : fail(reader, "text follows the closing ']'");
}

enum reader_result reader_next(struct reader *reader, json_t **event)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    *event = NULL;
    bool is_first = !reader->opened;
    reader->opened = true;
    if (is_first && starts_with(reader, byte_order_mark)) {
        reader->next += strlen(byte_order_mark);
    }
    int byte = peek(reader);
    if (byte == (is_first ? '[' : ',')) {
        reader->next++;
        byte = peek(reader);
        if (byte == '{') {
            return read_event(reader, event);
        }
        if (byte != ']' && byte != EOF) {
            return fail(reader, "an event should start here, with '{'");
        }
    } else if (byte != EOF && (is_first || byte != ']')) {
        return fail(reader, is_first ? explain_start(reader) : "',' or ']' should come here");
    }
    return byte == EOF ? end_of_input(reader) : read_end(reader);
}
