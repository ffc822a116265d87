/* The program that `make torture` runs. */
#include "torture/growth.h"
#include "torture/part.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SHORTEST_STAGE_NS (300 * TEST_MS)
#define LONGEST_STAGE_NS (10 * TEST_SECOND)

static _Noreturn void print_usage(void)
{
    (void)fputs("Usage: test-torture [SECONDS] [OPTION]...\n"
                "  --runs N        share the time between N runs, each in new processes (1)\n"
                "  --seed N        of the first run; each further run takes the next\n"
                "  --rest PERCENT  of each second in which no round begins, up to 90\n"
                "  --hang-timeout S\n"
                "                  seconds for which all threads must sleep to count as hung (10)\n"
                "  --only PART     one of:",
                stderr);
    for (unsigned part = 0; part < PARTS; part++) {
        (void)fprintf(stderr, " %s", parts[part].name);
    }
    (void)fputs("\n", stderr);
    exit(2);
}

static uint64_t number(const char *text, uint64_t min, uint64_t max)
{
    char *end = NULL;
    uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end != '\0' || value < min || value > max) {
        print_usage();
    }
    return value;
}

static const char *part_named(const char *name)
{
    for (unsigned part = 0; part < PARTS; part++) {
        if (strcmp(name, parts[part].name) == 0) {
            return name;
        }
    }
    print_usage();
}

static uint64_t read_arguments(int argc, char **argv, struct torture *options, uint64_t *runs)
{
    static const struct option known[] = {
        {"runs", required_argument, NULL, 'n'}, {"seed", required_argument, NULL, 's'},
        {"rest", required_argument, NULL, 'r'}, {"hang-timeout", required_argument, NULL, 'p'},
        {"only", required_argument, NULL, 'o'}, {0}};
    for (int option = 0; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'n') {
            *runs = number(optarg, 1, UINT32_MAX);
        } else if (option == 's') {
            options->seed = number(optarg, 0, UINT32_MAX);
        } else if (option == 'r') {
            options->rest_percent = (unsigned)number(optarg, 0, 90);
        } else if (option == 'p') {
            options->hang_timeout_s = (unsigned)number(optarg, 1, UINT32_MAX);
        } else if (option == 'o') {
            options->only = part_named(optarg);
        } else {
            print_usage();
        }
    }
    if (argc > optind + 1) {
        print_usage();
    }
    return TEST_SECOND * (argc > optind ? number(argv[optind], 1, UINT32_MAX) : 60);
}

int main(int argc, char **argv)
{
    /* tests/adapters explains these settings. */
    test_setenv("FI_OFI_RXM_BUFFER_SIZE", "1024");
    test_setenv("FI_OFI_RXM_MSG_RX_SIZE", "128");

    /* The first run is traced, and the second is not. */
    struct torture options = {.seed = (uint64_t)time(NULL) % 250000 * 4 + 1};
    uint64_t runs = 1;
    uint64_t total_ns = read_arguments(argc, argv, &options, &runs);
    options.length_ns = total_ns / runs;
    uint64_t stage_ns = options.length_ns / MIN_GROWTH_STAGES;
    stage_ns = stage_ns > SHORTEST_STAGE_NS ? stage_ns : SHORTEST_STAGE_NS;
    options.stage_ns = stage_ns < LONGEST_STAGE_NS ? stage_ns : LONGEST_STAGE_NS;
    printf("%" PRIu64 " run%s of %.2f s, from seed %" PRIu64 "\n", runs, runs == 1 ? "" : "s",
           (double)options.length_ns / (double)TEST_SECOND, options.seed);
    for (; runs > 0; runs--, options.seed++) {
        if (!torture_run(&options)) {
            return 1;
        }
    }
    return 0;
}
