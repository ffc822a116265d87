#include "report/inputs.h"

#include "cli.h"
#include "report/values.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* About a second's reading. */
#define MUCH_BYTES (UINT64_C(32) << 20)

/* A log gets a line for every so many of a terminal's steps. */
enum {
    STEPS_PER_LINE = 10
};

struct identity {
    uint64_t device;
    uint64_t inode;
};

static int compare_identities(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct identity));
}

static bool is_new(struct inputs *inputs, const struct stat *status)
{
    struct identity *identity = allocate(sizeof *identity);
    *identity = (struct identity){status->st_dev, status->st_ino};
    struct identity **found = tsearch(identity, &inputs->seen, compare_identities);
    if (found != NULL && *found == identity) {
        return true;
    }
    free(identity);
    return found == NULL;
}

static void add_file(struct inputs *inputs, const char *path, const struct stat *status)
{
    if (!is_new(inputs, status)) {
        return;
    }
    if ((inputs->count & (inputs->count - 1)) == 0) {
        char **grown = allocate((2 * inputs->count + 1) * sizeof *grown);
        for (size_t index = 0; index < inputs->count; index++) {
            grown[index] = inputs->paths[index];
        }
        free(inputs->paths);
        inputs->paths = grown;
    }
    inputs->paths[inputs->count++] = memcpy(allocate(strlen(path) + 1), path, strlen(path) + 1);
    inputs->bytes += S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    inputs->has_stream |= !S_ISREG(status->st_mode);
}

static bool cannot_read(const char *path)
{
    const char *reason = strerror(errno);
    cli_error(EXIT_FAILURE, "cannot read %s: %s", show(path).text, reason);
    return false;
}

/* Not a hidden file, such as the ._NAME.json that a copy from a Mac brings along. */
static int looks_like_trace(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0;
}

static bool add_entry(struct inputs *inputs, const char *folder, const char *name, bool *has_file)
{
    char *path = allocate(strlen(folder) + strlen(name) + sizeof "/");
    (void)sprintf(path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    struct stat status;
    bool found = stat(path, &status) == 0 || cannot_read(path);
    if (found && S_ISREG(status.st_mode)) {
        add_file(inputs, path, &status);
        *has_file = true;
    }
    free(path);
    return found;
}

static bool add_folder(struct inputs *inputs, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, looks_like_trace, versionsort);
    if (count < 0) {
        return cannot_read(folder);
    }
    bool good = true;
    bool has_file = false;
    for (int index = 0; index < count; index++) {
        good = good && add_entry(inputs, folder, entries[index]->d_name, &has_file);
        free(entries[index]);
    }
    free(entries);
    if (good && !has_file) {
        cli_error(EXIT_FAILURE, "%s holds no .json file; run the program with LULL_TRACE set to it",
                  show(folder).text);
        return false;
    }
    return good;
}

bool inputs_add(struct inputs *inputs, const char *path)
{
    struct stat status;
    bool is_standard = strcmp(path, INPUTS_STANDARD) == 0;
    if ((is_standard ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0) {
        return cannot_read(path);
    }
    if (S_ISDIR(status.st_mode) && !is_standard) {
        return add_folder(inputs, path);
    }
    add_file(inputs, path, &status);
    return true;
}

void inputs_free(struct inputs *inputs)
{
    for (size_t index = 0; index < inputs->count; index++) {
        free(inputs->paths[index]);
    }
    free(inputs->paths);
    tdestroy(inputs->seen, free);
}

void inputs_show_progress(struct inputs *inputs, uint64_t bytes_read)
{
    bool has_total = !inputs->has_stream && bytes_read <= inputs->bytes;
    uint64_t step = has_total ? (inputs->bytes >= MUCH_BYTES ? 100 * bytes_read / inputs->bytes : 0)
                              : bytes_read / MUCH_BYTES * STEPS_PER_LINE;
    if (step == inputs->shown_step) {
        return;
    }
    bool is_terminal = isatty(STDERR_FILENO);
    if (is_terminal || step / STEPS_PER_LINE > inputs->shown_step / STEPS_PER_LINE) {
        fprintf(stderr, "%slull report: read %s%s%s%s", is_terminal ? "\r" : "",
                has_total ? say_percent((double)step / 100).text : "", has_total ? " of " : "",
                say_bytes((double)(has_total ? inputs->bytes : bytes_read)).text,
                is_terminal ? "\033[K" : "\n");
    }
    inputs->shown_step = step;
}

void inputs_hide_progress(struct inputs *inputs)
{
    if (inputs->shown_step > 0 && isatty(STDERR_FILENO)) {
        fputs("\r\033[K", stderr);
    }
}
