/* `lull run`: parses the options, and prepares what all ranks inherit. See plan.h for the rest. */
#include "cli.h"
#include "commands.h"
#include "program.h"
#include "run/launcher.h"
#include "sys/nanoseconds.h"
#include "sys/settings.h"

#include <lull/job.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    DEFAULT_GRACE_SECONDS = 3,
    MAX_GRACE_HOURS = 24,
    /* The descriptors that liblull-job opens in each rank, including its liveness sockets. */
    DESCRIPTORS_PER_PEER = 2,
    OTHER_DESCRIPTORS = 192
};

static int print_help(void)
{
    printf("Usage: lull run -n N [OPTION...] PROGRAM [ARGUMENT...]\n"
           "\n"
           "Starts N copies of PROGRAM as the ranks of one job. They share standard output\n"
           "and error, and rank 0 has standard input. No process outlives the command.\n"
           "\n"
           "  -n, --ranks N     how many, from 1 to %d; -np N does the same\n"
           "      --bind WHERE  none (the default), or one core or one cpu for each rank\n"
           "      --grace TIME  how long the ranks may run on after one has failed or a\n"
           "                    signal has asked them to end (default %ds)\n"
           "  -h, --help        print this\n"
           "\n"
           "The exit status is that of the first rank to fail, or 128 plus the signal that\n"
           "killed it; 125 if the job cannot start, 126 if PROGRAM cannot run, and 127 if it\n"
           "is not found.\n"
           "\n"
           "Examples:\n"
           "  lull run -n 4 ./app input.txt\n"
           "  lull run -n 8 --bind core --grace 500ms ./app\n"
           "  lull run -n 2 sh -c './app >log.$LULL_RANK'\n",
           LULL_MAX_HOST_RANKS, DEFAULT_GRACE_SECONDS);
    return EXIT_SUCCESS;
}

static int parse_size(const char *text, int *size)
{
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (*end != '\0' || number < 1 || number > LULL_MAX_HOST_RANKS)
        return cli_usage_error("-n takes a number of ranks from 1 to %d, not '%s'",
                               LULL_MAX_HOST_RANKS, text);
    *size = (int)number;
    return 0;
}

static int parse_grace(const char *text, uint64_t *grace_ns)
{
    static const struct lull_setting grace = {.kind = LULL_SETTING_TIME,
                                              .max = LULL_SECOND * 3600 * MAX_GRACE_HOURS};
    if (lull_setting_parse(&grace, text, grace_ns))
        return 0;
    return cli_usage_error("--grace takes a time from 0 to %dh, such as 500ms, 3s or 2m, not '%s'",
                           MAX_GRACE_HOURS, text);
}

static int parse_binding(const char *text, enum binding *binding)
{
    /* The choices are in the order of enum binding. */
    static const struct lull_setting bind = {.kind = LULL_SETTING_WORD,
                                             .accepted = "none|core|cpu"};
    uint64_t choice = 0;
    if (!lull_setting_parse(&bind, text, &choice))
        return cli_usage_error("--bind takes none, core or cpu, not '%s'", text);
    *binding = (enum binding)choice;
    return 0;
}

static int parse_option(int option, struct run_plan *plan)
{
    switch (option) {
    case 'n':
        return parse_size(optarg, &plan->size);
    case 'g':
        return parse_grace(optarg, &plan->grace_ns);
    case 'b':
        return parse_binding(optarg, &plan->binding);
    default:
        return CLI_STATUS_USAGE;
    }
}

/* Opens any standard stream that is closed, so that no other file gets its descriptor number. */
static int open_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return cli_error(CLI_STATUS_FAILED, "cannot open /dev/null: %s", strerror(errno));
    }
    return 0;
}

static int raise_descriptor_limit(int size)
{
    rlim_t needed = (rlim_t)size * DESCRIPTORS_PER_PEER + OTHER_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed)
        return 0;
    if (limit.rlim_max < needed)
        return cli_error(CLI_STATUS_FAILED,
                         "-n %d needs %ju open files a rank, but the limit (ulimit -Hn) is %ju",
                         size, (uintmax_t)needed, (uintmax_t)limit.rlim_max);
    /* Add to the current limit, so that the program can still open as many files of its own. */
    rlim_t wanted = limit.rlim_cur + needed;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        return cli_error(CLI_STATUS_FAILED, "cannot raise the limit on open files: %s",
                         strerror(errno));
    return 0;
}

static int prepare_environment(int size)
{
    uint64_t bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return cli_error(CLI_STATUS_FAILED, "cannot generate the job's name: %s", strerror(errno));
    char name[2 * sizeof bits + 1];
    char size_text[16];
    (void)snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    (void)snprintf(size_text, sizeof size_text, "%d", size);
    if (setenv("LULL_JOB", name, 1) != 0 || setenv("LULL_SIZE", size_text, 1) != 0 ||
        setenv("LULL_RANK", "0", 1) != 0)
        return cli_error(CLI_STATUS_FAILED, "cannot set the environment: %s", strerror(errno));
    /* Checking here gives one error message, instead of one from each rank. */
    if (lull_settings_check() < 0)
        return cli_error(CLI_STATUS_FAILED, "%s", lull_last_error());
    return 0;
}

static int run_job(struct run_plan *plan)
{
    int status = open_standard_streams();
    if (status == 0)
        status = program_find(plan->argv[0], plan->path);
    if (status == 0)
        status = raise_descriptor_limit(plan->size);
    if (status == 0)
        status = prepare_environment(plan->size);
    return status == 0 ? launcher_main(plan) : status;
}

int run_main(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'n'},
                                            {"bind", required_argument, NULL, 'b'},
                                            {"grace", required_argument, NULL, 'g'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};

    struct run_plan plan = {.grace_ns = DEFAULT_GRACE_SECONDS * LULL_SECOND};
    for (int option; (option = cli_next_option(argc, argv, "+n:h", options)) != -1;) {
        if (option == 'h')
            return print_help();
        /* mpirun's `-np N` reads as -n with the value "p". */
        if (option == 'n' && strcmp(argv[optind - 1], "-np") == 0 && optind < argc)
            optarg = argv[optind++];
        if (parse_option(option, &plan) != 0)
            return CLI_STATUS_USAGE;
    }
    if (plan.size == 0)
        return cli_usage_error("give the number of ranks, as -n N, before the program");
    if (optind == argc)
        return cli_usage_error("name a program to run");
    plan.argv = argv + optind;
    return run_job(&plan);
}
