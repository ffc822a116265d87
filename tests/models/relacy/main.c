/*
 * Usage: test-models-relacy PREFIX [FUNCTION TEXT]
 *
 * Runs the checks whose names start with PREFIX, and their mutants. With FUNCTION and TEXT, it runs
 * the checks with that one operation broken instead. TEST_SEED picks other runs, and TEST_SCALE
 * multiplies their number.
 */
#include "check.h"
#include "mutant.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A mutant stops at its first failure, so extra runs are free, and no seed misses it. */
    MUTANT_RUNS_FACTOR = 50,
    MAX_OTHER_FAULTS = 200
};

static const struct check *const lists[] = {
    litmus_checks, event_checks,     barrier_checks, engine_checks, removal_checks, ring_checks,
    queue_checks,  safepoint_checks, pool_checks,    word_checks,   mutex_checks};

static const char *const verdicts[] = {[MACHINE_PASSED] = "no fault",
                                       [MACHINE_RACE] = "a race",
                                       [MACHINE_HANG] = "a hang",
                                       [MACHINE_ASSERTION] = "an assertion",
                                       [MACHINE_LEAK] = "a leak"};

const char *mutant_function;
static const char *mutant_text;
static bool mutant_matched;
static const struct check *running;

bool mutant_matches(const char *function, const char *text)
{
    bool matches = strcmp(function, mutant_function) == 0 && strstr(text, mutant_text) != NULL;
    mutant_matched |= matches;
    return matches;
}

static uint64_t setting(const char *name)
{
    const char *text = getenv(name);
    uint64_t value = text != NULL ? strtoull(text, NULL, 0) : 1;
    return value != 0 ? value : 1;
}

static void before(void)
{
    kernel_reset();
    running->program.before();
}

/* Returns whether the verdict is the expected one. */
static bool run(const struct check *check, struct mutant mutant)
{
    running = check;
    mutant_function = mutant.function;
    mutant_text = mutant.text;
    mutant_matched = mutant.function == NULL;
    struct machine_program program = check->program;
    program.before = before;
    bool must_pass = mutant.verdict == MACHINE_PASSED;
    uint64_t runs = setting("TEST_SCALE") * check->runs * (must_pass ? 1 : MUTANT_RUNS_FACTOR);
    /* Relacy's generator has 32 bits of state. */
    uint64_t first = (uint32_t)(setting("TEST_SEED") * 100000007);
    uint64_t last = first;
    enum machine_verdict verdict = machine_run(&program, &last, runs, must_pass);
    /* One mutation can fail in several ways, and the seed decides which comes first. */
    for (int other = 0; other < MAX_OTHER_FAULTS && !must_pass && verdict != mutant.verdict &&
                        verdict != MACHINE_PASSED;
         other++) {
        last++;
        verdict = machine_run(&program, &last, runs, false);
    }

    bool as_expected = verdict == mutant.verdict && mutant_matched;
    printf("%-6s %s", as_expected ? "ok" : "FAILED", check->name);
    if (mutant.function != NULL) {
        printf(", with `%s` broken in %s()", mutant.text, mutant.function);
    }
    printf(": %s in %" PRIu64 " runs", verdicts[verdict], last - first + 1);
    if (!mutant_matched) {
        printf("; no such operation ran");
    } else if (!as_expected) {
        printf("; expected %s", verdicts[mutant.verdict]);
    }
    printf("\n");
    return fflush(stdout) == 0 && as_expected;
}

static bool run_with_mutants(const struct check *check)
{
    bool as_expected = run(check, (struct mutant){0});
    for (int index = 0; index < MAX_MUTANTS && check->mutants[index].function != NULL; index++) {
        as_expected &= run(check, check->mutants[index]);
    }
    return as_expected;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 4) {
        (void)fprintf(stderr, "usage: %s PREFIX [FUNCTION TEXT]\n", argv[0]);
        return 2;
    }
    bool as_expected = true;
    for (size_t list = 0; list < sizeof lists / sizeof(void *); list++) {
        for (const struct check *check = lists[list]; check->name != NULL; check++) {
            if (strncmp(check->name, argv[1], strlen(argv[1])) == 0) {
                as_expected &= argc == 4
                                   ? run(check, (struct mutant){argv[2], argv[3], MACHINE_PASSED})
                                   : run_with_mutants(check);
            }
        }
    }
    if (running == NULL) {
        (void)fprintf(stderr, "no check's name starts with \"%s\"\n", argv[1]);
        return 2;
    }
    return as_expected ? 0 : 1;
}
