/*
 * Changes are ranked by their effect: the time that the change alone would add to a run, or save.
 * There is one exception. More expensive tasks cause throttling and queueing, and not the reverse,
 * so a kind of task whose CPU time has doubled or halved is ranked before everything else.
 */
#include "report/changes.h"

#include <math.h>
#include <string.h>

/* A change by less than MIN_FACTOR is left out. One by CAUSE_FACTOR can count as a cause. */
#define MIN_FACTOR 1.2
#define CAUSE_FACTOR 2.0

/* A change is also left out if its effect is below this share of all tasks' or processes' time. */
#define MIN_EFFECT 0.01

struct change {
    const char *measure;
    const char *unit; /* "ns", "bytes" or "ratio" */
    double before;
    double after;
    double effect_ns;
    bool is_cause;
};

struct ranking {
    const json_t *before;
    const json_t *after;
    json_t *causes;
    json_t *others;
    const char *kind; /* the kind of task that is being compared, or NULL */
};

/* Returns the ratio of the larger value to the smaller. It is infinite if only one is zero. */
static double factor_of(const struct change *change)
{
    double low = fmin(change->before, change->after);
    double high = fmax(change->before, change->after);
    return high > 0 ? (low > 0 ? high / low : INFINITY) : 1;
}

static bool add_change(struct ranking *ranking, const struct change *change, double reference_ns)
{
    double factor = factor_of(change);
    if (factor < MIN_FACTOR || change->effect_ns < MIN_EFFECT * reference_ns) {
        return false;
    }
    json_t *what = ranking->kind != NULL ? json_sprintf("\"%s\" tasks: %s",
                                                        escape(ranking->kind).text, change->measure)
                                         : json_string(change->measure);
    json_array_append_new(
        change->is_cause && factor >= CAUSE_FACTOR ? ranking->causes : ranking->others,
        json_pack("{so ss? ss ss sf sf so so}", "what", what, "kind", ranking->kind, "measure",
                  change->measure, "unit", change->unit, "before", change->before, "after",
                  change->after, "factor",
                  change->before > 0 ? json_real(change->after / change->before) : json_null(),
                  "effect_ns", whole(change->effect_ns)));
    return true;
}

/* A change in a time. Its effect is the difference between the two values, times `weight`. */
static struct change change_of(const char *measure, double before, double after, double weight)
{
    return (struct change){measure, "ns", before, after, fabs(after - before) * weight, false};
}

/* Compares the means of two distributions. The effect is computed for the run with more samples. */
static struct change change_of_mean(const char *measure, const json_t *before, const json_t *after)
{
    struct change change = change_of(measure, number_at(before, "mean"), number_at(after, "mean"),
                                     fmax(number_at(before, "count"), number_at(after, "count")));
    if (!json_is_object(before) || !json_is_object(after)) {
        change.effect_ns = number_at(before, "total") + number_at(after, "total");
    }
    return change;
}

static double unpaused_mean(const json_t *kind)
{
    return share(fmax(number_at(kind, "wall_ns.total") - number_at(kind, "paused_ns"), 0),
                 number_at(kind, "count"));
}

/*
 * Reports at most one change in a kind's time: its mean CPU time if that explains the difference,
 * or else its total CPU time, or else its wall time. A change in its memory is reported separately.
 */
static void compare_kind(struct ranking *ranking, const json_t *before, const json_t *after,
                         double reference_ns)
{
    bool in_both = before != NULL && after != NULL;
    struct change mean =
        change_of_mean("mean CPU time", value_at(before, "cpu_ns"), value_at(after, "cpu_ns"));
    mean.is_cause = true;
    struct change total = change_of("total CPU time", number_at(before, "cpu_ns.total"),
                                    number_at(after, "cpu_ns.total"), 1);
    total.is_cause = true;
    struct change wall =
        change_of("mean wall time, pauses aside", unpaused_mean(before), unpaused_mean(after),
                  fmax(number_at(before, "count"), number_at(after, "count")));

    bool mean_explains = in_both && (factor_of(&mean) >= CAUSE_FACTOR ||
                                     factor_of(&mean) * MIN_FACTOR >= factor_of(&total));
    if (!(mean_explains && add_change(ranking, &mean, reference_ns)) &&
        !add_change(ranking, &total, reference_ns) && in_both) {
        add_change(ranking, &wall, reference_ns);
    }
    const json_t *memory_before = value_at(before, "memory_bytes");
    const json_t *memory_after = value_at(after, "memory_bytes");
    if (json_is_object(memory_before) && json_is_object(memory_after)) {
        /*
         * A change in memory has no effect in time, so it is weighted by the CPU time of its tasks.
         */
        struct change memory = change_of_mean("mean memory", memory_before, memory_after);
        memory.unit = "bytes";
        memory.effect_ns = (1 - 1 / factor_of(&memory)) * fmin(total.before, total.after);
        add_change(ranking, &memory, 0);
    }
}

/*
 * Returns the summary's kinds of task in an object keyed by name, and adds their CPU time to
 * `cpu_ns`.
 */
static json_t *index_kinds(const json_t *summary, double *cpu_ns)
{
    json_t *kinds = json_object();
    EACH_ELEMENT(kind, value_at(summary, "tasks")) {
        json_object_set(kinds, text_at(kind, "kind"), kind);
        *cpu_ns += number_at(kind, "cpu_ns.total");
    }
    return kinds;
}

static void compare_tasks(struct ranking *ranking)
{
    double before_ns = 0;
    double after_ns = 0;
    json_t *before = index_kinds(ranking->before, &before_ns);
    json_t *after = index_kinds(ranking->after, &after_ns);
    json_t *all = json_copy(after);
    json_object_update_missing(all, before);
    EACH_MEMBER(name, kind, all) {
        ranking->kind = name;
        compare_kind(ranking, json_object_get(before, name), json_object_get(after, name),
                     fmin(before_ns, after_ns));
    }
    ranking->kind = NULL;
    json_decref(all);
    json_decref(after);
    json_decref(before);
}

/* Times that grow with the length of a run, so they are compared as shares of it. */
static const struct {
    const char *measure;
    const char *path;
} shares[] = {
    {"the application's CPU use", "cpu.application_ns"},
    {"the workers' CPU use", "cpu.workers_ns"},
    {"CPU use in waits", "cpu.waiting_ns"},
    {"application runnable but not running", "runnable.application_ns"},
    {"workers runnable but not running", "runnable.workers_ns"},
    {"time throttled", "throttled_ns"},
    {"time with the world stopped", "stops.stopped_ns.total"},
    {"time in long waits", "long_waits_ns.total"},
};

static void compare_usage(struct ranking *ranking)
{
    double before_ns = number_at(ranking->before, "duration_ns");
    double after_ns = number_at(ranking->after, "duration_ns");
    double shorter_ns = fmin(before_ns, after_ns);
    for (size_t index = 0; index < sizeof shares / sizeof *shares; index++) {
        const char *path = shares[index].path;
        struct change change =
            change_of(shares[index].measure, share(number_at(ranking->before, path), before_ns),
                      share(number_at(ranking->after, path), after_ns), shorter_ns);
        change.unit = "ratio";
        add_change(ranking, &change, shorter_ns);
    }
    struct change stop =
        change_of_mean("mean time to stop the world", value_at(ranking->before, "stops.to_stop_ns"),
                       value_at(ranking->after, "stops.to_stop_ns"));
    add_change(ranking, &stop, shorter_ns);
    struct change duration =
        change_of("a process's running time",
                  before_ns / (double)json_array_size(value_at(ranking->before, "processes")),
                  after_ns / (double)json_array_size(value_at(ranking->after, "processes")), 1);
    add_change(ranking, &duration, 0);
}

json_t *changes_list(const json_t *before, const json_t *after)
{
    struct ranking ranking = {before, after, json_array(), json_array(), NULL};
    compare_tasks(&ranking);
    compare_usage(&ranking);
    sort_by(ranking.causes, "effect_ns");
    sort_by(ranking.others, "effect_ns");
    json_array_extend(ranking.causes, ranking.others);
    json_decref(ranking.others);
    return ranking.causes;
}

struct short_text changes_format(const json_t *change, const char *key)
{
    const char *unit = text_at(change, "unit");
    double value = number_at(change, key);
    if (strcmp(unit, "ratio") == 0) {
        return format_percent(value);
    }
    return strcmp(unit, "bytes") == 0 ? format_bytes(value) : format_time(value);
}
