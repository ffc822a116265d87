/* Parses a result file and validates its structure. */
#include "harness/results_file.h"

#include "cli.h"
#include "harness/results.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* The largest file accepted. A run of every suite with the most trials is well below this. */
    MAX_MIB = 256
};

static json_t *parse_text(const char *path, const char *text, size_t size)
{
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    if (size >= strlen(BYTE_ORDER_MARK) &&
        memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) {
        text += strlen(BYTE_ORDER_MARK);
        size -= strlen(BYTE_ORDER_MARK);
    }
    if (memchr(text, '\0', size) != NULL) {
        cli_error(0, "%s is not UTF-8 text; if it is UTF-16, save it again as UTF-8", path);
        return NULL;
    }
    json_error_t error;
    json_t *root = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    if (root == NULL)
        cli_error(0, "%s:%d:%d: not JSON: %s", path, error.line, error.column, error.text);
    return root;
}

static json_t *parse_stream(const char *path, FILE *file)
{
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && status.st_size > (off_t)MAX_MIB << 20) {
        cli_error(0, "%s is over the limit of %d MiB", path, MAX_MIB);
        return NULL;
    }
    /* Valid text contains no zero byte, so this reads the whole file. */
    char *text = NULL;
    ssize_t size = getdelim(&text, &(size_t){0}, '\0', file);
    json_t *root = NULL;
    if (size < 0 && !feof(file))
        cli_error(0, "cannot read %s: %s", path, strerror(errno));
    else
        root = parse_text(path, size > 0 ? text : "", size > 0 ? (size_t)size : 0);
    free(text);
    return root;
}

static json_t *parse_file(const char *path)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        cli_error(0, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    json_t *root = parse_stream(path, file);
    (void)fclose(file);
    return root;
}

static const char *find_figure_error(const json_t *figure)
{
    const char *better = results_text(figure, "better");
    if (*results_text(figure, "name") == '\0' || *results_text(figure, "metric") == '\0')
        return "a figure lacks its \"name\" or \"metric\"";
    if (strcmp(better, "lower") != 0 && strcmp(better, "higher") != 0)
        return "a figure's \"better\" is neither \"lower\" nor \"higher\"";
    const json_t *target = json_object_get(figure, "target");
    if (target != NULL && !json_is_number(target))
        return "a figure's \"target\" is not a number";
    const json_t *samples = json_object_get(figure, "samples");
    if (samples == NULL && json_object_get(figure, "value") == NULL)
        return NULL;
    if (!json_is_number(json_object_get(figure, "value")))
        return "a figure's \"value\" is not a number";
    if (json_array_size(samples) == 0 || json_array_size(samples) > 2 * (size_t)RESULTS_MAX_TRIALS)
        return "a figure's \"samples\" is not a list of 1 to 2000 numbers";
    for (size_t i = 0; i < json_array_size(samples); i++) {
        if (!json_is_number(json_array_get(samples, i)))
            return "one of a figure's \"samples\" is not a number";
    }
    return NULL;
}

static const char *find_case_error(const json_t *result, json_t *names)
{
    const char *name = results_text(result, "name");
    const json_t *figures = json_object_get(result, "figures");
    if (*name == '\0' || !json_is_array(figures))
        return "it lacks its \"name\" or \"figures\"";
    if (json_object_get(names, name) != NULL)
        return "an earlier case has the same name";
    json_object_set_new(names, name, json_true());
    const char *error = NULL;
    for (size_t i = 0; i < json_array_size(figures) && error == NULL; i++)
        error = find_figure_error(json_array_get(figures, i));
    return error;
}

static bool validate(const char *path, const json_t *root)
{
    const json_t *cases = json_object_get(root, "cases");
    if (strcmp(results_text(root, "format"), RESULTS_FORMAT) != 0 || !json_is_array(cases) ||
        !json_is_number(json_object_get(root, "version")))
        return cli_error(false,
                         "%s was not written by `lull bench --json`: it needs \"format\": "
                         "\"" RESULTS_FORMAT "\", a \"version\" number and a list of \"cases\"",
                         path);
    if (results_number(root, "version") != RESULTS_VERSION)
        return cli_error(false, "%s is in version %g of the format, and this lull reads version %d",
                         path, results_number(root, "version"), RESULTS_VERSION);
    json_t *names = json_object();
    const char *error = NULL;
    for (size_t i = 0; i < json_array_size(cases) && error == NULL; i++) {
        error = find_case_error(json_array_get(cases, i), names);
        if (error != NULL)
            cli_error(0, "%s: case %zu (\"%s\"): %s", path, i + 1,
                      results_text(json_array_get(cases, i), "name"), error);
    }
    json_decref(names);
    return error == NULL;
}

json_t *results_file_load(const char *path)
{
    json_t *root = parse_file(path);
    if (root != NULL && !validate(path, root)) {
        json_decref(root);
        return NULL;
    }
    return root;
}
