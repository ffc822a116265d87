/*
 * The command line of `lull bench`, which executes this program. The harness also starts this
 * program again to run the built-in subjects. docs/internals/benchmarks.md describes the design.
 */
#include "cli.h"
#include "harness/compare.h"
#include "harness/host.h"
#include "harness/launch.h"
#include "harness/results.h"
#include "harness/run.h"
#include "harness/table.h"
#include "subjects/registry.h"
#include "suites/registry.h"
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
    DEFAULT_TRIALS = 9,
    QUICK_TRIALS = 7, /* the fewest with which --compare can detect a change */
    /* Returned in place of an exit status when the command should go on. */
    STATUS_CONTINUE = -1
};

struct command_line {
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
        "it runs them all, which takes about 50 minutes. Run nothing else meanwhile.\n"
        "\n"
        "  --quick       run fewer and shorter trials, and fewer sizes\n"
        "  --only TEXT   run only the cases that have TEXT in their names; * matches anything\n"
        "  --turns N     run N trials of each subject, from 1 to %d (default %d)\n"
        "  --json FILE   also write every sample, and the machine's description, to FILE\n"
        "  --peers DIR   find the peers' programs in DIR (default: the build's peers folder)\n"
        "  --list        name the cases instead of running them\n"
        "  --compare     say what changed beyond the noise; exit with 1 if anything is worse,\n"
        "                and with %d if the files cannot be compared\n"
        "\n"
        "Suites:\n",
        RESULTS_MAX_TRIALS, DEFAULT_TRIALS, COMPARE_IMPOSSIBLE);
    for (const struct suite *suite = SUITES; suite->name != NULL; suite++)
        printf("  %-11s %s\n", suite->name, suite->summary);
    puts("\n"
         "Examples:\n"
         "  lull bench --quick pingpong        a short comparison with every baseline\n"
         "  lull bench --only latency/8B       one case\n"
         "  lull bench --json new.json wait    one suite, saved for --compare");
    return EXIT_SUCCESS;
}

static bool parse_trials(const char *text, unsigned *trials)
{
    char *end = NULL;
    unsigned long value = strtoul(text, &end, 10);
    *trials = (unsigned)value;
    return isdigit((unsigned char)*text) && *end == '\0' && value >= 1 &&
           value <= RESULTS_MAX_TRIALS;
}

static int parse_options(int argc, char **argv, struct command_line *command_line)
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
    for (bool has_only = false;; command_line->option_count++) {
        switch (cli_next_option(argc, argv, "h", OPTIONS)) {
        case -1:
            command_line->operands = argv + optind;
            command_line->operand_count = argc - optind;
            return STATUS_CONTINUE;
        case 'q':
            command_line->run.is_quick = true;
            break;
        case 'o':
            if (has_only)
                return cli_usage_error("--only can be given once");
            command_line->run.only = optarg;
            has_only = true;
            break;
        case 't':
            if (!parse_trials(optarg, &command_line->run.trials))
                return cli_usage_error("--turns takes a whole number from 1 to %d, not '%s'",
                                       RESULTS_MAX_TRIALS, optarg);
            break;
        case 'j':
            command_line->json = optarg;
            break;
        case 'p':
            command_line->peers = optarg;
            break;
        case 'l':
            command_line->run.lists = true;
            break;
        case 'c':
            command_line->compares = true;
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

/*
 * Checks before the run that the results can be written. It does not open the file, so an older one
 * stays intact until there are results to replace it.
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
    bench_append(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK | X_OK) == 0;
}

static bool is_suite(const char *name)
{
    const struct suite *suite = SUITES;
    while (suite->name != NULL && strcmp(suite->name, name) != 0)
        suite++;
    return suite->name != NULL;
}

static int check_command_line(const struct command_line *command_line)
{
    for (int i = 0; i < command_line->operand_count; i++) {
        if (!is_suite(command_line->operands[i]))
            return cli_usage_error("no suite is called '%s'%s", command_line->operands[i],
                                   strchr(command_line->operands[i], '/') ? "; --only picks cases"
                                                                          : "");
    }
    if (command_line->peers != NULL && !is_folder(command_line->peers))
        return cli_error(CLI_STATUS_USAGE, "--peers: %s is not a folder", command_line->peers);
    if (command_line->json != NULL && command_line->run.lists)
        return cli_usage_error("--list runs nothing, so it cannot be combined with --json");
    /*
     * In other commands --json takes no value, and in many programs "-" means standard output.
     * Neither mistake should create a file of that name.
     */
    if (command_line->json != NULL &&
        (is_suite(command_line->json) || strcmp(command_line->json, "-") == 0))
        return cli_usage_error("--json takes a file's name, as in --json new.json, not '%s'",
                               command_line->json);
    if (command_line->json != NULL && !can_write(command_line->json))
        return cli_error(CLI_STATUS_USAGE, "cannot write %s: %s", command_line->json,
                         strerror(errno));
    if (lull_settings_check() < 0)
        return cli_error(CLI_STATUS_USAGE, "%s", lull_last_error());
    return STATUS_CONTINUE;
}

static bool is_chosen(const struct command_line *command_line, const struct suite *suite)
{
    for (int i = 0; i < command_line->operand_count; i++) {
        if (strcmp(suite->name, command_line->operands[i]) == 0)
            return true;
    }
    return command_line->operand_count == 0;
}

static json_t *start_results(const struct run_options *options)
{
    char date[sizeof "YYYY-MM-DDThh:mm:ssZ"] = "";
    struct tm fields;
    (void)strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ",
                   gmtime_r(&(time_t){time(NULL)}, &fields));
    return json_pack("{ss si ss si sb so s[]}", "format", RESULTS_FORMAT, "version",
                     RESULTS_VERSION, "date", date, "turns", (int)options->trials, "quick",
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

static int run_suites(const struct command_line *command_line)
{
    json_t *results = start_results(&command_line->run);
    struct run_outcome outcome = {.cases = json_object_get(results, "cases")};
    if (!command_line->run.lists)
        table_print_machine(json_object_get(results, "machine"));
    for (const struct suite *suite = SUITES; suite->name != NULL; suite++) {
        if (is_chosen(command_line, suite))
            run_suite(suite, &command_line->run, &outcome);
    }
    table_print_summary(outcome.cases);
    (void)fflush(stdout);

    int status = outcome.failures != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (outcome.matched == 0)
        status = cli_error(CLI_STATUS_USAGE, "no case has '%s' in its name; --list names them",
                           command_line->run.only);
    else if (command_line->json != NULL && !save(results, command_line->json))
        status =
            cli_error(EXIT_FAILURE, "cannot write %s: %s", command_line->json, strerror(errno));
    json_decref(results);
    return status;
}

static int run_command_line(int argc, char **argv)
{
    /* These two options are not for users. launch.c passes them when it starts a subject. */
    if (argc > 1 && strcmp(argv[1], "--subject") == 0)
        return subjects_serve(argc - 1, argv + 1);
    if (argc > 3 && strcmp(argv[1], "--bind") == 0)
        launch_exec_bound(argv[2], argv + 3);

    struct command_line command_line = {0};
    int status = parse_options(argc, argv, &command_line);
    if (status != STATUS_CONTINUE)
        return status;
    if (command_line.compares) {
        if (command_line.operand_count != 2 || command_line.option_count != 1)
            return cli_usage_error("--compare takes two files, OLD and NEW, and no other option");
        return compare_files(command_line.operands[0], command_line.operands[1]);
    }
    status = check_command_line(&command_line);
    if (status != STATUS_CONTINUE)
        return status;
    if (command_line.run.trials == 0)
        command_line.run.trials = command_line.run.is_quick ? QUICK_TRIALS : DEFAULT_TRIALS;
    host_init();
    if (!launch_init(command_line.peers))
        return EXIT_FAILURE;
    return run_suites(&command_line);
}

int main(int argc, char **argv)
{
    cli_set_command("bench");
    int status = run_command_line(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_error(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return status;
}
