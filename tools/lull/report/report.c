/* `lull report`: parses the options, and sends the report to the requested outputs. */
#include "cli.h"
#include "commands.h"
#include "report/changes.h"
#include "report/html.h"
#include "report/reader.h"
#include "report/summary.h"
#include "report/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
    "Usage: lull report [OPTION...] FILE-OR-DIR...\n"
    "       lull report [OPTION...] --compare BEFORE AFTER\n"
    "\n"
    "Shows where the time went, from the traces that a program wrote with LULL_TRACE=DIR.\n"
    "A folder stands for its .json files, and - for standard input.\n"
    "\n"
    "      --compare    rank what changed between two runs, each a file or a folder\n"
    "      --json       print JSON in place of text\n"
    "      --html FILE  also write a self-contained page; with -, print only that\n"
    "  -h, --help       print this\n"
    "\n"
    "Examples:\n"
    "  LULL_TRACE=new ./app && lull report new\n"
    "  lull report --compare old new --html change.html";

struct request {
    bool compares;
    bool as_json;
    const char *page;
    char **paths;
    size_t count;
};

static json_t *summarize(char **paths, size_t count)
{
    struct inputs inputs = {.paths = json_object()};
    bool found = true;
    for (size_t index = 0; index < count && found; index++) {
        found = inputs_add(&inputs, paths[index]);
    }
    json_t *summary = found ? summary_read(&inputs) : NULL;
    json_decref(inputs.paths);
    return summary;
}

static json_t *compare(char **paths)
{
    json_t *before = summarize(&paths[0], 1);
    json_t *after = before != NULL ? summarize(&paths[1], 1) : NULL;
    if (after == NULL) {
        json_decref(before);
        return NULL;
    }
    return json_pack("{ss si so so so}", "format", "lull-comparison", "version", SUMMARY_VERSION,
                     "changes", changes_list(before, after), "before", before, "after", after);
}

static int save_page(const json_t *report, const char *path)
{
    FILE *file = fopen(path, "we");
    if (file != NULL) {
        html_write(report, file);
        bool failed = ferror(file);
        if (fclose(file) == 0 && !failed) {
            return EXIT_SUCCESS;
        }
    }
    const char *reason = strerror(errno);
    return cli_error(EXIT_FAILURE, "cannot write %s: %s", escape(path).text, reason);
}

static bool prints_page(const struct request *request)
{
    return request->page != NULL && strcmp(request->page, "-") == 0;
}

static int write_outputs(const struct request *request, const json_t *report)
{
    if (prints_page(request)) {
        html_write(report, stdout);
        return EXIT_SUCCESS;
    }
    /*
     * The page is saved first, because a reader such as `head` may kill this process by closing the
     * pipe.
     */
    int status = request->page != NULL ? save_page(report, request->page) : EXIT_SUCCESS;
    if (request->as_json) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        text_print(report);
    }
    return status;
}

/* Whether the file's name ends in .json, or its content starts like a trace. */
static bool may_be_trace(const char *path)
{
    if (fnmatch("*.json", path, FNM_CASEFOLD) == 0) {
        return true;
    }
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (file == NULL) {
        return false;
    }
    struct reader reader;
    reader_init(&reader, file, (uint64_t)status.st_size);
    json_t *event = NULL;
    bool has_event = reader_next(&reader, &event) == READER_EVENT;
    json_decref(event);
    (void)fclose(file);
    return has_event;
}

static int check_request(const struct request *request)
{
    /*
     * If the user forgot the page's name, it would be the first trace, which must not be
     * overwritten.
     */
    if (request->page != NULL && (request->count == 0 || may_be_trace(request->page))) {
        return cli_usage_error("--html takes the page's name, and then come the traces, as in "
                               "--html report.html DIR");
    }
    if (request->compares && request->count != 2) {
        return cli_usage_error("--compare takes two files or folders, BEFORE and AFTER");
    }
    if (request->count == 0) {
        return cli_usage_error("name a trace, or the folder that LULL_TRACE named");
    }
    if (request->as_json && prints_page(request)) {
        return cli_usage_error("--json and --html - would both go to standard output");
    }
    return EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
    static const struct option options[] = {{"compare", no_argument, NULL, 'c'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"html", required_argument, NULL, 'p'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};

    struct request request = {0};
    for (int option; (option = cli_next_option(argc, argv, "h", options)) != -1;) {
        switch (option) {
        case 'c':
            request.compares = true;
            break;
        case 'j':
            request.as_json = true;
            break;
        case 'p':
            request.page = optarg;
            break;
        case 'h':
            puts(help);
            return EXIT_SUCCESS;
        default:
            return CLI_STATUS_USAGE;
        }
    }
    request.paths = argv + optind;
    request.count = (size_t)(argc - optind);
    values_init();
    /* Traces are UTF-8, whatever the user's locale is. */
    setlocale(LC_CTYPE, "C.UTF-8");
    int status = check_request(&request);
    if (status != EXIT_SUCCESS) {
        return status;
    }
    json_t *report =
        request.compares ? compare(request.paths) : summarize(request.paths, request.count);
    status = report != NULL ? write_outputs(&request, report) : EXIT_FAILURE;
    json_decref(report);
    return status;
}
