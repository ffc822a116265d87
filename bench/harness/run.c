#include "harness/run.h"

#include "cli.h"
#include "harness/host.h"
#include "harness/launch.h"
#include "harness/matrix.h"
#include "harness/results.h"
#include "harness/table.h"
#include "harness/trial.h"

#include <string.h>
#include <unistd.h>

static struct {
    const struct suite *suite;
    const struct run_options *options;
    struct run_outcome *outcome;
    struct session kept[CASE_MOST_SUBJECTS]; /* still running, from the last case */
} run;

/* A case that is being run. */
struct trial {
    struct bench_case description;
    struct session sessions[CASE_MOST_SUBJECTS];
    json_t *subjects;
    size_t count;
};

bool case_is_quick(void)
{
    return run.options->is_quick;
}

static void show_progress(const char *name, unsigned turn, unsigned turns)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s: turn %u of %u", name, turn + 1, turns);
    else if (turn == 0)
        fprintf(stderr, "running %s\n", name);
}

static void clear_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static bool stop(struct session *session, const char *where)
{
    if (session_stop(session))
        return true;
    clear_progress();
    cli_error(0, "%s: %s failed: %s", where, session->subject.name, session->failure);
    run.outcome->failures++;
    return false;
}

static void stop_kept(void)
{
    for (size_t i = 0; i < CASE_MOST_SUBJECTS; i++) {
        if (run.kept[i].parties != NULL)
            stop(&run.kept[i], run.suite->name);
    }
}

static bool is_running(const struct trial *trial, size_t index)
{
    return trial->sessions[index].parties != NULL;
}

static void finish_subject(struct trial *trial, size_t index)
{
    if (stop(&trial->sessions[index], trial->description.name))
        return;
    json_t *subject = json_array_get(trial->subjects, index);
    json_object_set_new(subject, "status", json_string("failed"));
    json_object_clear(json_object_get(subject, "samples"));
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

static void take_over_kept(struct session *session)
{
    for (struct session *kept = run.kept; kept < run.kept + CASE_MOST_SUBJECTS; kept++) {
        if (kept->parties != NULL && kept->regime == session->regime &&
            kept->party_count == session->party_count &&
            kept->subject.binding == session->subject.binding &&
            same_text(kept->subject.program, session->subject.program) &&
            same_text(kept->subject.name, session->subject.name) &&
            same_text(kept->subject.arguments, session->subject.arguments) &&
            same_text(kept->subject.environment, session->subject.environment)) {
            *session = *kept;
            kept->parties = NULL;
            return;
        }
    }
}

static void start_subjects(struct trial *trial)
{
    const struct bench_case *description = &trial->description;
    for (size_t i = 0; i < CASE_MOST_SUBJECTS && description->subjects[i].name != NULL; i++) {
        trial->sessions[trial->count++] = (struct session){.subject = description->subjects[i],
                                                           .regime = description->regime,
                                                           .party_count = description->parties};
        if (description->subjects[i].parties != 0)
            trial->sessions[i].party_count = description->subjects[i].parties;
        take_over_kept(&trial->sessions[i]);
    }
    stop_kept();
    for (size_t i = 0; i < trial->count; i++) {
        const struct subject *subject = &description->subjects[i];
        bool is_installed = launch_is_installed(subject);
        json_array_append_new(trial->subjects,
                              json_pack("{ss ss ss* ss s{}}", "name", subject->name, "group",
                                        subject->group, "settings", subject->settings, "status",
                                        is_installed ? "ok" : "not installed", "samples"));
        if (is_installed && !is_running(trial, i) && !session_start(&trial->sessions[i]))
            finish_subject(trial, i);
    }
}

/* Every other turn runs backwards, so that nobody always inherits the same state of the machine. */
static void play_turn(struct trial *trial, bool counts)
{
    const struct bench_case *description = &trial->description;
    for (size_t place = 0; place < trial->count; place++) {
        size_t i = description->number % 2 == 0 ? place : trial->count - 1 - place;
        if (!is_running(trial, i))
            continue;
        json_t *metrics = json_object();
        if (!description->turn(description, &trial->sessions[i], metrics))
            finish_subject(trial, i);
        else if (counts)
            results_add_turn(json_array_get(trial->subjects, i), metrics);
        json_decref(metrics);
    }
}

static void play_turns(struct trial *trial, unsigned turns)
{
    struct bench_case *description = &trial->description;
    regime_set_noise(description->regime->noise);
    if (description->turn == NULL) {
        /* Page faults, connections made on first use and cold caches stay out of the samples. */
        description->turn = turn_measure;
        if (!description->regime->is_idle)
            play_turn(trial, false);
    }
    for (; description->number < turns; description->number++) {
        if (description->number != 0)
            show_progress(description->name, description->number, turns);
        play_turn(trial, true);
    }
    regime_set_noise(NOISE_NONE);
}

static void measure(struct trial *trial)
{
    struct bench_case *description = &trial->description;
    if (description->turn_ns == 0)
        description->turn_ns = description->regime->turn_ms * BENCH_MS;
    if (run.options->is_quick && !description->regime->is_idle)
        description->turn_ns /= 2;
    /* An idle turn holds a single event. */
    unsigned turns = description->regime->is_idle ? 2 * run.options->turns - 1 : run.options->turns;
    if (description->most_turns != 0 && turns > description->most_turns)
        turns = description->most_turns;

    show_progress(description->name, 0, turns);
    if (description->set_up != NULL)
        description->set_up();
    start_subjects(trial);
    play_turns(trial, turns);
    for (size_t i = 0; i < trial->count; i++) {
        if (is_running(trial, i) && description->keeps_subjects)
            run.kept[i] = trial->sessions[i];
        else if (is_running(trial, i))
            finish_subject(trial, i);
    }
    if (description->tear_down != NULL)
        description->tear_down();
    clear_progress();
}

void case_run(const struct bench_case *description)
{
    if (run.options->only != NULL && strstr(description->name, run.options->only) == NULL)
        return;
    run.outcome->matched++;
    if (run.options->lists) {
        puts(description->name);
        return;
    }
    json_t *result =
        json_pack("{ss ss ss si ss s[] s[]}", "name", description->name, "suite", run.suite->name,
                  "regime", description->regime->name, "parties", (int)description->parties, "load",
                  description->load, "subjects", "figures");
    json_array_append_new(run.outcome->cases, result);

    struct trial trial = {*description, .subjects = json_object_get(result, "subjects")};
    if (regime_fits(description->regime, description->parties) &&
        description->least_cpus <= host_cpus()) {
        uint64_t start = bench_now();
        uint64_t stolen = host_stolen_ns();
        measure(&trial);
        json_object_update_new(
            result,
            json_pack("{sf sf}", "seconds", (double)(bench_now() - start) / BENCH_SECOND,
                      "stolen_seconds", (double)(host_stolen_ns() - stolen) / BENCH_SECOND));
        for (size_t i = 0; i < CASE_MOST_FIGURES && description->figures[i].name != NULL; i++)
            json_array_append_new(json_object_get(result, "figures"),
                                  results_figure(&description->figures[i], trial.subjects));
    } else {
        json_object_set_new(result, "skipped", json_string("too few CPUs"));
    }
    if (run.suite->grid == NULL && !run.suite->is_matrix)
        table_print_case(result);
}

void run_suite(const struct suite *suite, const struct run_options *options,
               struct run_outcome *outcome)
{
    run.suite = suite;
    run.options = options;
    run.outcome = outcome;
    size_t first = json_array_size(outcome->cases);
    suite->run();
    stop_kept();
    if (first == json_array_size(outcome->cases))
        return;
    if (suite->is_matrix)
        matrix_print(suite, outcome->cases, first);
    else if (suite->grid != NULL)
        table_print_grid(suite, outcome->cases, first);
}
