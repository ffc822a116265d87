/* The command line of `lull bench`. */
#include "cli.h"
#include "harness/compare.h"
#include "harness/host.h"
#include "harness/launch.h"
#include "harness/results.h"
#include "harness/run.h"
#include "harness/table.h"
#include "subjects/subjects.h"
#include "sys/settings.h"

#include <lull/base.h>

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TURNS = 9,
    QUICK_TURNS = 7, /* the fewest from which --compare can tell a change */
    KEEP_GOING = -1
};

struct request {
    struct run_options run;
    const char *json;
    const char *peers;
    bool compares;
    int option_count;
    char **operands;
    int operand_count;
};

static int print_help(void)
{
    printf(
        "Usage: lull bench [OPTION...] [SUITE...]\n"
        "       lull bench --compare OLD.json NEW.json\n"
        "\n"
        "Times lull beside fixed waiting policies and its peers, on this machine. With no SUITE\n"
        "it runs them all, which takes about 35 minutes. Run nothing else meanwhile.\n"
        "\n"
        "  --quick       shorter and fewer turns, and fewer sizes\n"
        "  --only TEXT   only the cases that have TEXT in their names\n"
        "  --turns N     turns for each subject, from 1 to %d (default %d)\n"
        "  --json FILE   also write every sample, and the machine's description, to FILE\n"
        "  --peers DIR   where the peers' programs are (default: the build's peers folder)\n"
        "  --list        name the cases instead of running them\n"
        "  --compare     say what changed beyond the noise; exit with 1 if anything is worse,\n"
        "                and with %d if the files cannot be compared\n"
        "\n"
        "Suites:\n",
        RESULTS_MOST_TURNS, TURNS, COMPARE_CANNOT);
    for (const struct suite *suite = SUITES; suite->name != NULL; suite++)
        printf("  %-11s %s\n", suite->name, suite->summary);
    puts("\n"
         "Examples:\n"
         "  lull bench --quick pingpong        the short table\n"
         "  lull bench --only latency/8B       one case\n"
         "  lull bench --json new.json wait    one suite, kept for --compare");
    return EXIT_SUCCESS;
}

static bool parse_turns(const char *text, unsigned *turns)
{
    char *end = NULL;
    unsigned long value = strtoul(text, &end, 10);
    *turns = (unsigned)value;
    return isdigit((unsigned char)*text) && *end == '\0' && value >= 1 &&
           value <= RESULTS_MOST_TURNS;
}

static int parse_options(int argc, char **argv, struct request *request)
{
    static const struct option OPTIONS[] = {{"quick", no_argument, NULL, 'q'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"turns", required_argument, NULL, 't'},
                                            {"json", required_argument, NULL, 'j'},
                                            {"peers", required_argument, NULL, 'p'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"compare", no_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (bool has_only = false;; request->option_count++) {
        switch (cli_next_option(argc, argv, "h", OPTIONS)) {
        case -1:
            request->operands = argv + optind;
            request->operand_count = argc - optind;
            return KEEP_GOING;
        case 'q':
            request->run.is_quick = true;
            break;
        case 'o':
            if (has_only)
                return cli_usage_error("--only can be given once");
            request->run.only = optarg;
            has_only = true;
            break;
        case 't':
            if (!parse_turns(optarg, &request->run.turns))
                return cli_usage_error("--turns takes a whole number from 1 to %d, not '%s'",
                                       RESULTS_MOST_TURNS, optarg);
            break;
        case 'j':
            request->json = optarg;
            break;
        case 'p':
            request->peers = optarg;
            break;
        case 'l':
            request->run.lists = true;
            break;
        case 'c':
            request->compares = true;
            break;
        case 'h':
            return print_help();
        default:
            return CLI_STATUS_USAGE;
        }
    }
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Finds out before the run, yet leaves an older file whole until there is something to replace it.
 */
static bool can_write(const char *path)
{
    if (is_folder(path) || *path == '\0' || path[strlen(path) - 1] == '/') {
        errno = *path == '\0' ? ENOENT : EISDIR;
        return false;
    }
    if (access(path, W_OK) == 0)
        return true;
    if (errno != ENOENT)
        return false;
    char copy[PATH_MAX] = "";
    words_append(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0;
}

static bool is_suite(const char *name)
{
    const struct suite *suite = SUITES;
    while (suite->name != NULL && strcmp(suite->name, name) != 0)
        suite++;
    return suite->name != NULL;
}

static int check_request(const struct request *request)
{
    for (int i = 0; i < request->operand_count; i++) {
        if (!is_suite(request->operands[i]))
            return cli_usage_error("no suite is called '%s'%s", request->operands[i],
                                   strchr(request->operands[i], '/') ? "; --only picks cases" : "");
    }
    if (request->peers != NULL && !is_folder(request->peers))
        return cli_error(CLI_STATUS_USAGE, "--peers: %s is not a folder", request->peers);
    if (request->json != NULL && request->run.lists)
        return cli_usage_error("--list measures nothing for --json to keep");
    /* Elsewhere --json is a flag, and - is standard output. */
    if (request->json != NULL && (is_suite(request->json) || strcmp(request->json, "-") == 0))
        return cli_usage_error("--json takes a file's name, as in --json new.json, not '%s'",
                               request->json);
    if (request->json != NULL && !can_write(request->json))
        return cli_error(CLI_STATUS_USAGE, "cannot write %s: %s", request->json, strerror(errno));
    if (lull_settings_check() < 0)
        return cli_error(CLI_STATUS_USAGE, "%s", lull_last_error());
    return KEEP_GOING;
}

static bool is_chosen(const struct request *request, const struct suite *suite)
{
    for (int i = 0; i < request->operand_count; i++) {
        if (strcmp(suite->name, request->operands[i]) == 0)
            return true;
    }
    return request->operand_count == 0;
}

static json_t *start_results(const struct run_options *options)
{
    char date[sizeof "YYYY-MM-DDThh:mm:ssZ"] = "";
    struct tm fields;
    (void)strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ",
                   gmtime_r(&(time_t){time(NULL)}, &fields));
    return json_pack("{ss si ss si sb so s[]}", "format", RESULTS_FORMAT, "version",
                     RESULTS_VERSION, "date", date, "turns", (int)options->turns, "quick",
                     options->is_quick, "machine", host_describe(), "cases");
}

static bool save(const json_t *results, const char *path)
{
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return false;
    bool is_written = json_dumpf(results, file, JSON_INDENT(1) | JSON_REAL_PRECISION(6)) == 0 &&
                      fputc('\n', file) != EOF;
    return fclose(file) == 0 && is_written;
}

static int run_suites(const struct request *request)
{
    json_t *results = start_results(&request->run);
    struct run_outcome outcome = {.cases = json_object_get(results, "cases")};
    if (!request->run.lists)
        table_print_machine(json_object_get(results, "machine"));
    for (const struct suite *suite = SUITES; suite->name != NULL; suite++) {
        if (is_chosen(request, suite))
            run_suite(suite, &request->run, &outcome);
    }
    table_print_summary(outcome.cases);
    (void)fflush(stdout);

    int status = outcome.failures != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (outcome.matched == 0)
        status = cli_error(CLI_STATUS_USAGE, "no case has '%s' in its name; --list names them",
                           request->run.only);
    else if (request->json != NULL && !save(results, request->json))
        status = cli_error(EXIT_FAILURE, "cannot write %s: %s", request->json, strerror(errno));
    json_decref(results);
    return status;
}

static int run_command_line(int argc, char **argv)
{
    /* How the harness starts the subjects that are built in. It is not for users. */
    if (argc > 1 && strcmp(argv[1], "--subject") == 0)
        return subjects_serve(argc - 1, argv + 1);
    if (argc > 3 && strcmp(argv[1], "--bind") == 0)
        launch_bound(argv[2], argv + 3);

    struct request request = {0};
    int status = parse_options(argc, argv, &request);
    if (status != KEEP_GOING)
        return status;
    if (request.compares) {
        if (request.operand_count != 2 || request.option_count != 1)
            return cli_usage_error("--compare takes two files, OLD and NEW, and no other option");
        return compare_files(request.operands[0], request.operands[1]);
    }
    status = check_request(&request);
    if (status != KEEP_GOING)
        return status;
    if (request.run.turns == 0)
        request.run.turns = request.run.is_quick ? QUICK_TURNS : TURNS;
    host_init();
    if (!launch_init(request.peers))
        return EXIT_FAILURE;
    return run_suites(&request);
}

int main(int argc, char **argv)
{
    cli_set_command("bench");
    int status = run_command_line(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_error(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
