/*
 * Runs one case: starts its subjects, alternates their trials, and computes and prints its figures.
 */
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

/* The state of the suite that is running. */
static struct {
    const struct suite *suite;
    const struct run_options *options;
    struct run_outcome *outcome;
    /* The subjects that the previous case left running, because it has `keeps_subjects`. */
    struct session kept[CASE_MAX_SUBJECTS];
} run;

/* A case that is being run. `subjects` is its JSON array, in the same order as `sessions`. */
struct running_case {
    struct bench_case spec;
    struct session sessions[CASE_MAX_SUBJECTS];
    json_t *subjects;
    size_t count;
};

bool run_is_quick(void)
{
    return run.options->is_quick;
}

static void show_progress(const char *name, unsigned trial, unsigned trials)
{
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r\033[K%s: trial %u of %u", name, trial + 1, trials);
    else if (trial == 0)
        fprintf(stderr, "running %s\n", name);
}

static void clear_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

/* Stops a subject. If it has failed, this reports the failure and returns false. */
static bool stop_session(struct session *session, const char *where)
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
    for (size_t i = 0; i < CASE_MAX_SUBJECTS; i++) {
        if (run.kept[i].participants != NULL)
            stop_session(&run.kept[i], run.suite->name);
    }
}

static bool is_running(const struct running_case *self, size_t index)
{
    return self->sessions[index].participants != NULL;
}

/* Stops one of the case's subjects, and discards its samples if it has failed. */
static void finish_subject(struct running_case *self, size_t index)
{
    if (stop_session(&self->sessions[index], self->spec.name))
        return;
    json_t *subject = json_array_get(self->subjects, index);
    json_object_set_new(subject, "status", json_string("failed"));
    json_object_clear(json_object_get(subject, "samples"));
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

/* Takes over an identical subject from the previous case, if there is one, to save starting it. */
static void reuse_kept(struct session *session)
{
    for (struct session *kept = run.kept; kept < run.kept + CASE_MAX_SUBJECTS; kept++) {
        if (kept->participants != NULL && kept->regime == session->regime &&
            kept->participant_count == session->participant_count &&
            kept->subject.team == session->subject.team &&
            kept->subject.binding == session->subject.binding &&
            same_text(kept->subject.program, session->subject.program) &&
            same_text(kept->subject.name, session->subject.name) &&
            same_text(kept->subject.arguments, session->subject.arguments) &&
            same_text(kept->subject.environment, session->subject.environment)) {
            *session = *kept;
            kept->participants = NULL;
            return;
        }
    }
}

static void start_subjects(struct running_case *self)
{
    const struct bench_case *spec = &self->spec;
    for (size_t i = 0; i < CASE_MAX_SUBJECTS && spec->subjects[i].name != NULL; i++) {
        self->sessions[self->count++] = (struct session){.subject = spec->subjects[i],
                                                         .regime = spec->regime,
                                                         .participant_count = spec->participants};
        if (spec->subjects[i].participants != 0)
            self->sessions[i].participant_count = spec->subjects[i].participants;
        reuse_kept(&self->sessions[i]);
    }
    stop_kept();
    for (size_t i = 0; i < self->count; i++) {
        const struct subject *subject = &spec->subjects[i];
        bool is_installed = launch_is_installed(subject);
        json_array_append_new(self->subjects,
                              json_pack("{ss ss ss* ss s{}}", "name", subject->name, "group",
                                        subject->group, "settings", subject->settings, "status",
                                        is_installed ? "ok" : "not installed", "samples"));
        if (is_installed && !is_running(self, i) && !session_start(&self->sessions[i]))
            finish_subject(self, i);
    }
}

/*
 * Runs one trial of each subject. Odd trials take the subjects in reverse order, so that none of
 * them always finds the machine in the state that the same predecessor left.
 */
static void run_trial(struct running_case *self, bool is_recorded)
{
    const struct bench_case *spec = &self->spec;
    for (size_t position = 0; position < self->count; position++) {
        size_t i = spec->trial_number % 2 == 0 ? position : self->count - 1 - position;
        if (!is_running(self, i))
            continue;
        json_t *metrics = json_object();
        if (!spec->trial(spec, &self->sessions[i], metrics))
            finish_subject(self, i);
        else if (is_recorded)
            results_add_trial(json_array_get(self->subjects, i), metrics);
        json_decref(metrics);
    }
}

static void run_trials(struct running_case *self, unsigned trials)
{
    struct bench_case *spec = &self->spec;
    regime_set_noise(spec->regime->noise);
    if (spec->trial == NULL) {
        /*
         * A warm-up trial keeps page faults, lazy connections and cold caches out of the samples.
         */
        spec->trial = trial_run_default;
        if (!spec->regime->is_idle)
            run_trial(self, false);
    }
    for (; spec->trial_number < trials; spec->trial_number++) {
        if (spec->trial_number != 0)
            show_progress(spec->name, spec->trial_number, trials);
        run_trial(self, true);
    }
    regime_set_noise(NOISE_NONE);
}

static void measure(struct running_case *self)
{
    struct bench_case *spec = &self->spec;
    if (spec->trial_ns == 0)
        spec->trial_ns = spec->regime->trial_ms * BENCH_MS;
    if (run.options->is_quick && !spec->regime->is_idle)
        spec->trial_ns /= 2;
    /* An idle trial yields a single wake-up, so idle cases need more trials. */
    unsigned trials = spec->regime->is_idle ? 2 * run.options->trials - 1 : run.options->trials;
    if (spec->max_trials != 0 && trials > spec->max_trials)
        trials = spec->max_trials;

    show_progress(spec->name, 0, trials);
    if (spec->set_up != NULL)
        spec->set_up();
    start_subjects(self);
    run_trials(self, trials);
    for (size_t i = 0; i < self->count; i++) {
        if (is_running(self, i) && spec->keeps_subjects)
            run.kept[i] = self->sessions[i];
        else if (is_running(self, i))
            finish_subject(self, i);
    }
    if (spec->tear_down != NULL)
        spec->tear_down();
    clear_progress();
}

/* Whether `name` contains `text`, in which a "*" stands for any characters. */
static bool contains(const char *name, const char *text)
{
    for (;;) {
        size_t length = strcspn(text, "*");
        name = memmem(name, strlen(name), text, length);
        if (name == NULL || text[length] == '\0')
            return name != NULL;
        name += length;
        text += length + 1;
    }
}

void run_case(const struct bench_case *spec)
{
    if (run.options->only != NULL && !contains(spec->name, run.options->only))
        return;
    run.outcome->matched++;
    if (run.options->lists) {
        puts(spec->name);
        return;
    }
    json_t *result =
        json_pack("{ss ss ss si ss ss* s[] s[]}", "name", spec->name, "suite", run.suite->name,
                  "regime", spec->regime->name, "parties", (int)spec->participants, "load",
                  spec->load, "remark", spec->remark, "subjects", "figures");
    json_array_append_new(run.outcome->cases, result);

    struct running_case self = {*spec, .subjects = json_object_get(result, "subjects")};
    if (regime_fits(spec->regime, spec->participants) && spec->min_cpus <= host_cpus()) {
        uint64_t start = bench_now();
        uint64_t stolen = host_stolen_ns();
        measure(&self);
        json_object_update_new(
            result,
            json_pack("{sf sf}", "seconds", (double)(bench_now() - start) / BENCH_SECOND,
                      "stolen_seconds", (double)(host_stolen_ns() - stolen) / BENCH_SECOND));
        for (size_t i = 0; i < CASE_MAX_FIGURES && spec->figures[i].name != NULL; i++)
            json_array_append_new(json_object_get(result, "figures"),
                                  results_figure(&spec->figures[i], self.subjects));
    } else {
        json_object_set_new(result, "skipped", json_string("too few CPUs"));
    }
    if (run.suite->layout == LAYOUT_PER_CASE)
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
    if (suite->layout == LAYOUT_MATRIX)
        matrix_print(suite, outcome->cases, first);
    else if (suite->layout == LAYOUT_GRID)
        table_print_grid(suite, outcome->cases, first);
    else if (suite->layout == LAYOUT_OVERVIEW)
        table_print_overview(suite, outcome->cases, first);
}
