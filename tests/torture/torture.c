/* Starts the ranks, watches them, and checks the trace that rank 0 leaves. */
#include "torture/watchdog.h"

#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct run {
    const struct torture *options;
    const char *policy;
    const char *poll_mode;
    char traces[32]; /* a folder, or "" */
    pid_t ranks[TORTURE_RANKS];
    int starting_rank;
};

static void set_number(const char *name, uint64_t value)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, value);
    test_setenv(name, text);
}

static void become_rank(void *arg)
{
    const struct run *run = arg;
    char job[64];
    (void)snprintf(job, sizeof job, "torture-%d-%" PRIu64, getppid(), run->options->seed);
    test_setenv("LULL_JOB", job);
    set_number("LULL_RANK", (uint64_t)run->starting_rank);
    set_number("LULL_SIZE", TORTURE_RANKS);
    set_number("TEST_SEED", run->options->seed);
    test_setenv("LULL_WAIT", run->policy);
    test_setenv("LULL_POLL_MODE", run->poll_mode);
    test_setenv("LULL_TRACE", run->starting_rank == 0 ? run->traces : NULL);
    rank_run(run->options, run->starting_rank);
    /* This ends the trace, and has AddressSanitizer look for leaks. */
    exit(0);
}

/* Returns how many are left, or -1 if one has failed. */
static int reap_ranks(struct run *run)
{
    int left = 0;
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        int status = 0;
        if (run->ranks[rank] != 0 && waitpid(run->ranks[rank], &status, WNOHANG) > 0) {
            run->ranks[rank] = 0;
        }
        if (status != 0) {
            (void)fprintf(stderr, "Rank %d ended with %s %d.\n", rank,
                          WIFEXITED(status) ? "status" : "signal",
                          WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
            return -1;
        }
        left += run->ranks[rank] != 0;
    }
    return left;
}

static void begin_epoch(uint64_t *random)
{
    for (size_t place = 0; place < MOST_PLACES; place++) {
        atomic_store_explicit(&board->places[place].passes, 0, memory_order_relaxed);
    }
    atomic_store(&board->epoch, test_random(random));
}

static bool has_begun(void)
{
    unsigned marks = 0;
    for (unsigned part = 0; part < PARTS; part++) {
        marks += atomic_load(&board->marks[part]);
    }
    return marks != 0;
}

static bool watch(struct run *run)
{
    const struct torture *options = run->options;
    struct watchdog dog = {.ranks = run->ranks,
                           .patience_s = options->patience_s != 0 ? options->patience_s : 10};
    uint64_t random = options->seed;
    uint64_t start = lull_now();
    uint64_t next_look = start;
    int left = TORTURE_RANKS;
    for (; left > 0; left = reap_ranks(run)) {
        uint64_t now = lull_now();
        start = has_begun() ? start : now;
        atomic_store(&board->is_over, now - start >= options->length_ns);
        if (now >= next_look) {
            next_look = now + LOOK_NS;
            enum verdict verdict = watchdog_look(&dog);
            if (verdict == VERDICT_HUNG) {
                return false;
            }
            uint64_t percent = (now - start) % TEST_SECOND * 100 / TEST_SECOND;
            atomic_store(&board->is_resting,
                         verdict == VERDICT_LATE || percent + options->rest_percent >= 100);
            begin_epoch(&random);
        }
        if (options->disturb != NULL && left == TORTURE_RANKS) {
            options->disturb(run->ranks, &random);
        } else {
            test_sleep(20 * TEST_MS);
        }
    }
    return left == 0;
}

static void end_ranks(const struct run *run)
{
    for (int rank = 0; rank < TORTURE_RANKS; rank++) {
        if (run->ranks[rank] != 0) {
            CHECK(kill(run->ranks[rank], SIGKILL) == 0 && waitpid(run->ranks[rank], NULL, 0) > 0);
        }
    }
}

/* Each task and each stop is in it once, unless it says that it has dropped events. */
static bool is_trace_whole(const char *path)
{
    FILE *file = fopen(path, "re");
    CHECK(file != NULL);
    char *line = NULL;
    size_t room = 0;
    unsigned tasks = 0;
    unsigned stops = 0;
    unsigned long dropped = 0;
    bool has_ended = false;
    while (getline(&line, &room, file) > 0) {
        static const char ending[] = "\"ended\":true,\"dropped\":";
        const char *state = strstr(line, ending);
        if (state != NULL) {
            has_ended = true;
            dropped = strtoul(state + strlen(ending), NULL, 10);
        }
        tasks += strstr(line, "\"cat\":\"task\"") != NULL;
        stops += strstr(line, "\"cat\":\"stop\"") != NULL && strstr(line, "timed_out") == NULL;
    }
    free(line);
    CHECK(fclose(file) == 0);
    if (has_ended && tasks <= board->tasks && stops <= board->stops &&
        tasks + stops + dropped >= board->tasks + board->stops) {
        return true;
    }
    (void)fprintf(stderr, "The trace %s has %s, %u of %u tasks and %u of %u stops; %lu dropped.\n",
                  path, has_ended ? "ended" : "not ended", tasks, board->tasks, stops, board->stops,
                  dropped);
    return false;
}

static bool check_trace(const char *folder)
{
    char pattern[64];
    (void)snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob_t found;
    CHECK(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1);
    bool is_whole = is_trace_whole(found.gl_pathv[0]);
    CHECK(!is_whole || (unlink(found.gl_pathv[0]) == 0 && rmdir(folder) == 0));
    globfree(&found);
    return is_whole;
}

static void print_outcome(const struct run *run, bool passed)
{
    printf("seed %" PRIu64 " (%s, %s%s) %s:", run->options->seed, run->policy, run->poll_mode,
           run->traces[0] != '\0' ? ", traced" : "", passed ? "passed" : "FAILED");
    for (unsigned part = 0; part < PARTS; part++) {
        printf(" %u %s", board->marks[part] / 2, parts[part].name);
    }
    unsigned delays = 0;
    unsigned places = 0;
    for (size_t place = 0; place < MOST_PLACES; place++) {
        delays += board->places[place].delays;
        places += board->places[place].delays != 0;
    }
    printf(" rounds; %u delays at %u places\n", delays, places);
    CHECK(fflush(stdout) == 0);
}

bool torture_run(const struct torture *options)
{
    static const char *const poll_modes[] = {"serialized", "exclusive", "unserialized"};
    /* Sleeping at once meets the most races. Twelve seeds in a row make every combination. */
    struct run run = {.options = options,
                      .policy = options->seed % 2 == 0 ? "auto" : "sleep",
                      .poll_mode = poll_modes[options->seed % 3]};
    bool is_traced = options->seed % 4 < 2;
    if (is_traced) {
        strcpy(run.traces, "/tmp/lull-torture-XXXXXX");
        /* A rank may change its user. */
        CHECK(mkdtemp(run.traces) != NULL && chmod(run.traces, 01733) == 0);
    }
    board = test_shared_create(sizeof *board);
    for (; run.starting_rank < TORTURE_RANKS; run.starting_rank++) {
        run.ranks[run.starting_rank] = test_fork(become_rank, &run);
    }
    bool passed = watch(&run);
    end_ranks(&run);
    passed = passed && (!is_traced || check_trace(run.traces));
    print_outcome(&run, passed);
    struct board *used = board;
    board = NULL;
    test_shared_destroy(used, sizeof *used);
    return passed;
}
