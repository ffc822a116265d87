/* What `make torture` runs. */
#include "torture/part.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Then the processes start afresh with the next seed, which also keeps the traces small. */
#define LONGEST_RUN_NS (10 * TEST_SECOND)

enum {
    LEAST_RUNS = 4
};

static _Noreturn void explain(void)
{
    (void)fputs("Usage: test-torture [SECONDS] [OPTION]...\n"
                "  --seed N        of the first run; each further run takes the next\n"
                "  --rest PERCENT  of each second in which no round begins, up to 90\n"
                "  --patience S    seconds of sleep in every thread that make a hang (10)\n"
                "  --only PART     one of:",
                stderr);
    for (unsigned part = 0; part < PARTS; part++) {
        (void)fprintf(stderr, " %s", parts[part].name);
    }
    (void)fputs("\n", stderr);
    exit(2);
}

static uint64_t number(const char *text, uint64_t least, uint64_t most)
{
    char *end = NULL;
    uint64_t value = strtoull(text, &end, 10);
    if (end == text || *end != '\0' || value < least || value > most) {
        explain();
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
    explain();
}

static uint64_t read_arguments(int argc, char **argv, struct torture *options)
{
    static const struct option known[] = {{"seed", required_argument, NULL, 's'},
                                          {"rest", required_argument, NULL, 'r'},
                                          {"patience", required_argument, NULL, 'p'},
                                          {"only", required_argument, NULL, 'o'},
                                          {0}};
    for (int option = 0; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 's') {
            options->seed = number(optarg, 0, UINT32_MAX);
        } else if (option == 'r') {
            options->rest_percent = (unsigned)number(optarg, 0, 90);
        } else if (option == 'p') {
            options->patience_s = (unsigned)number(optarg, 1, UINT32_MAX);
        } else if (option == 'o') {
            options->only = part_named(optarg);
        } else {
            explain();
        }
    }
    if (argc > optind + 1) {
        explain();
    }
    return TEST_SECOND * (argc > optind ? number(argv[optind], 1, UINT32_MAX) : 60);
}

int main(int argc, char **argv)
{
    /* As tests/adapters does, and for its reasons. */
    test_setenv("FI_OFI_RXM_BUFFER_SIZE", "1024");
    test_setenv("FI_OFI_RXM_MSG_RX_SIZE", "128");

    struct torture options = {.seed = (uint64_t)time(NULL) % 1000000};
    uint64_t total_ns = read_arguments(argc, argv, &options);
    uint64_t runs = (total_ns + LONGEST_RUN_NS - 1) / LONGEST_RUN_NS;
    runs = runs > LEAST_RUNS ? runs : LEAST_RUNS;
    options.length_ns = total_ns / runs;
    printf("%" PRIu64 " runs of %.2f s, from seed %" PRIu64 "\n", runs,
           (double)options.length_ns / (double)TEST_SECOND, options.seed);
    for (; runs > 0; runs--, options.seed++) {
        if (!torture_run(&options)) {
            return 1;
        }
    }
    return 0;
}
