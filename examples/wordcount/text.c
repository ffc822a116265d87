#include "text.h"

#include "memory.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct reader {
    FILE *file;
    int64_t offset; /* of the next byte */
    char *word;
    size_t capacity;
};

int64_t text_shared_size(const char *name)
{
    struct stat file;
    struct stat input;
    if (strcmp(name, "-") == 0 || stat(name, &file) != 0 || !S_ISREG(file.st_mode) ||
        access(name, R_OK) != 0)
        return -1;
    bool is_input = fstat(STDIN_FILENO, &input) == 0 && input.st_dev == file.st_dev &&
                    input.st_ino == file.st_ino;
    return is_input ? -1 : file.st_size;
}

/* The next byte if it belongs in a word, else 0. The high bytes keep UTF-8 letters whole. */
static char next_letter(struct reader *reader)
{
    int byte = getc_unlocked(reader->file);
    reader->offset = byte != EOF ? reader->offset + 1 : TEXT_END;
    bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
                     (byte >= '0' && byte <= '9') || byte == '_' || byte >= 0x80;
    return (char)(is_letter ? byte : 0);
}

/* Returns the size of the word at the reader's offset, which may be 0. */
static size_t next_word(struct reader *reader)
{
    size_t size = 0;
    for (char letter; (letter = next_letter(reader)) != 0;) {
        if (size == reader->capacity) {
            reader->capacity = 2 * size + 64;
            reader->word = allocated(realloc(reader->word, reader->capacity));
        }
        reader->word[size++] = letter;
    }
    return size;
}

/* Returns why it failed, or NULL. */
static const char *read_words(struct reader *reader, int64_t start, int64_t end, word_fn found,
                              void *arg)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};

    /* A word that runs into the slice belongs to the one before. */
    if (start > 0) {
        reader->offset = start - 1;
        if (fseeko(reader->file, reader->offset, SEEK_SET) != 0)
            return strerror(errno);
        while (reader->offset < end && next_letter(reader) != 0) {
        }
    }
    while (reader->offset < end) {
        bool is_first = reader->offset == 0;
        size_t size = next_word(reader);
        size_t skip = 0;
        if (is_first && size >= sizeof byte_order_mark &&
            memcmp(reader->word, byte_order_mark, sizeof byte_order_mark) == 0)
            skip = sizeof byte_order_mark;
        if (is_first && size >= 2 &&
            (memcmp(reader->word, "\xff\xfe", 2) == 0 || memcmp(reader->word, "\xfe\xff", 2) == 0))
            return "it is UTF-16; convert it with iconv -f UTF-16 -t UTF-8";
        if (size > skip)
            found(reader->word + skip, size - skip, arg);
    }
    return ferror(reader->file) ? strerror(errno) : NULL;
}

bool text_read_words(const char *name, int64_t start, int64_t end, word_fn found, void *arg)
{
    bool is_input = strcmp(name, "-") == 0;
    struct reader reader = {.file = is_input ? stdin : fopen(name, "rb")};
    const char *cause =
        reader.file != NULL ? read_words(&reader, start, end, found, arg) : strerror(errno);
    if (cause != NULL)
        fprintf(stderr, "wordcount: cannot read '%s': %s\n", name, cause);
    if (reader.file != NULL && !is_input)
        (void)fclose(reader.file);
    free(reader.word);
    return cause == NULL;
}
