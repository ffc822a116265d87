#include "report/inputs.h"

#include "cli.h"
#include "report/format.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Progress is shown for more input than this, which takes about a second to read. */
#define PROGRESS_BYTES (UINT64_C(32) << 20)

/* If standard error is not a terminal, only every tenth step is printed. */
enum {
    STEPS_PER_LINE = 10
};

static void add_file(struct inputs *inputs, const char *path, const struct stat *status)
{
    char key[sizeof "ffffffffffffffff:ffffffffffffffff"];
    (void)snprintf(key, sizeof key, "%jx:%jx", (uintmax_t)status->st_dev,
                   (uintmax_t)status->st_ino);
    if (json_object_get(inputs->paths, key) != NULL) {
        return;
    }
    /* A path need not be valid UTF-8. */
    json_object_set_new(inputs->paths, key, json_string_nocheck(path));
    inputs->bytes += S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    inputs->has_stream |= !S_ISREG(status->st_mode);
}

static bool cannot_read(const char *path)
{
    const char *reason = strerror(errno);
    return cli_error(false, "cannot read %s: %s", escape(path).text, reason);
}

/* Hidden files are skipped, such as the ._NAME.json files that macOS adds to a copy. */
static int has_trace_name(const struct dirent *entry)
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
    int count = scandir(folder, &entries, has_trace_name, versionsort);
    if (count < 0) {
        return cannot_read(folder);
    }
    bool ok = true;
    bool has_file = false;
    for (int index = 0; index < count; index++) {
        ok = ok && add_entry(inputs, folder, entries[index]->d_name, &has_file);
        free(entries[index]);
    }
    free(entries);
    if (ok && !has_file) {
        return cli_error(false, "%s holds no .json file; run the program with LULL_TRACE set to it",
                         escape(folder).text);
    }
    return ok;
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

void inputs_show_progress(struct inputs *inputs, uint64_t bytes_read)
{
    bool has_total = !inputs->has_stream && bytes_read <= inputs->bytes;
    uint64_t step = has_total
                        ? (inputs->bytes >= PROGRESS_BYTES ? 100 * bytes_read / inputs->bytes : 0)
                        : bytes_read / PROGRESS_BYTES * STEPS_PER_LINE;
    if (step == inputs->shown_step) {
        return;
    }
    bool is_terminal = isatty(STDERR_FILENO);
    if (is_terminal || step / STEPS_PER_LINE > inputs->shown_step / STEPS_PER_LINE) {
        fprintf(stderr, "%slull report: read %s%s%s%s", is_terminal ? "\r" : "",
                has_total ? format_percent((double)step / 100).text : "", has_total ? " of " : "",
                format_bytes((double)(has_total ? inputs->bytes : bytes_read)).text,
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
