/*
 * A tortured process. Rank 0 has one thread for each part, and the other ranks run only the job
 * part.
 */
#include "torture/growth.h"
#include "torture/part.h"

#include <string.h>

enum {
    JOB_PART = PARTS - 1
};

struct shared_state *shared_state;

const struct part parts[PARTS] = {
    {"events", events_round, events_open, NULL},
    {"barrier", barrier_round, barrier_open, barrier_close},
    {"mutex", mutex_round, NULL, NULL},
    {"engine", engine_round, engine_open, engine_close},
    {"adapters", adapters_round, NULL, NULL},
    {"safepoint", safepoint_round, NULL, NULL},
    {"pool", pool_round, pool_open, pool_close},
    [JOB_PART] = {"job", job_round, job_open, job_close},
};

static pthread_barrier_t stage_barrier;
static bool is_last_stage;

void await_count(const atomic_uint *value, unsigned min, void (*meanwhile)(void))
{
    /* Spinning first lets the next step race with threads that are still going to sleep. */
    enum {
        SPINS = 500
    };
    uint64_t pause = 10 * TEST_US;
    for (unsigned checks = 0; atomic_load_explicit(value, memory_order_acquire) < min; checks++) {
        if (checks > SPINS) {
            if (meanwhile != NULL) {
                meanwhile();
            }
            test_sleep(pause);
            pause += pause < 50 * TEST_MS ? pause / 4 : 0;
        }
    }
}

uint64_t some_deadline(uint64_t *random)
{
    return one_in(random, 8) ? lull_now() + test_below(random, 300 * TEST_US) : LULL_FOREVER;
}

static void run_background(const struct torture *options)
{
    do {
        options->background();
    } while (!atomic_load(&shared_state->is_over));
}

/* LULL_WAIT=sleep provokes the most races. Any six consecutive numbers cover every combination. */
static void choose_policies(uint64_t number)
{
    static const char *const poll_modes[] = {"serialized", "exclusive", "unserialized"};
    test_setenv("LULL_WAIT", number % 2 == 0 ? "auto" : "sleep");
    test_setenv("LULL_POLL_MODE", poll_modes[number % 3]);
}

static bool is_stage_over(void)
{
    return atomic_load(&shared_state->is_over) ||
           atomic_load(&shared_state->due_stage) != atomic_load(&shared_state->stage);
}

/* Each part's thread calls it. Returns whether another stage follows. */
static bool end_stage(const struct torture *options)
{
    if (pthread_barrier_wait(&stage_barrier) != 0) {
        unsigned stage = atomic_load(&shared_state->stage);
        is_last_stage = atomic_load(&shared_state->is_over);
        growth_measure(options, stage);
        if (!is_last_stage) {
            choose_policies(options->seed + stage + 1);
            atomic_store(&shared_state->stage, stage + 1);
        }
    }
    pthread_barrier_wait(&stage_barrier);
    return !is_last_stage;
}

static bool is_chosen(const struct torture *options, const struct part *part)
{
    return options->only == NULL || strcmp(options->only, part->name) == 0;
}

static void run_stage(unsigned index, uint64_t *random)
{
    do {
        atomic_fetch_add(&shared_state->marks[index], 1);
        parts[index].round(random);
        atomic_fetch_add(&shared_state->marks[index], 1);
        while (atomic_load(&shared_state->is_resting) && !is_stage_over()) {
            test_sleep(20 * TEST_MS);
        }
    } while (!is_stage_over());
}

static void run_part(void *arg, unsigned index)
{
    const struct torture *options = arg;
    const struct part *part = &parts[index];
    if (!is_chosen(options, part)) {
        return;
    }
    /* The threads that this one starts inherit the name. */
    CHECK(pthread_setname_np(pthread_self(), part->name) == 0);
    uint64_t random = test_seed(index);
    bool has_stages = options->stage_ns != 0;
    if (has_stages && part->open != NULL) {
        part->open();
    }
    do {
        run_stage(index, &random);
    } while (has_stages && end_stage(options));
    if (index == JOB_PART) {
        atomic_store(&shared_state->jobs, NO_MORE_JOBS);
    }
    if (has_stages && part->close != NULL) {
        part->close();
    }
}

static void run_rank_0(const struct torture *options)
{
    CHECK(pthread_barrier_init(&stage_barrier, NULL, options->only == NULL ? PARTS : 1) == 0);
    adapters_open();
    safepoint_open();
    struct test_team *team = test_team_start(PARTS, run_part, (void *)options);
    if (options->background != NULL) {
        run_background(options);
    }
    test_team_join(team);
    safepoint_close();
    adapters_close();
}

static void run_other_rank(const struct torture *options)
{
    if (options->stage_ns != 0) {
        job_open();
    }
    for (unsigned number = 0, stage = 0;; number++) {
        await_count(&shared_state->jobs, number + 1, NULL);
        if (atomic_load(&shared_state->jobs) == NO_MORE_JOBS) {
            break;
        }
        if (stage != atomic_load(&shared_state->stage)) {
            growth_measure(options, stage++);
            choose_policies(options->seed + stage);
        }
        job_run_round(number);
    }
    if (options->stage_ns != 0) {
        job_close();
    }
}

void rank_run(const struct torture *options, int rank)
{
    choose_policies(options->seed);
    if (options->prepare != NULL) {
        options->prepare();
    }
    if (rank == 0) {
        run_rank_0(options);
    } else if (is_chosen(options, &parts[JOB_PART])) {
        run_other_rank(options);
    }
    growth_check(rank);
}
