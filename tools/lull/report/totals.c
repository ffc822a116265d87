#include "report/totals.h"

#include "values.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const char other_kinds[] = "(other kinds)";
static const char other_calls[] = "(other calls)";

/* The name of a long wait that the trace attributes to no call. */
static const char unnamed_wait[] = "wait";

/* The limit on distinct counters and regimes. lull has a few dozen. */
enum {
    MAX_LABELS = 1000
};

struct kind {
    const char *name; /* stored right after the struct */
    struct histogram wall;
    struct histogram cpu;
    struct histogram queued;
    struct histogram memory;
    double paused_ns;
    double cancelled;
    double longest_queue;
    /* The names of the tasks with the most wall time, CPU time and memory. */
    json_t *slowest;
    json_t *most_cpu;
    json_t *largest;
};

struct call {
    const char *name; /* stored right after the struct */
    struct histogram wall;
};

static void mark_bad(struct event *event, const char *key)
{
    event->bad_field = event->bad_field != NULL ? event->bad_field : key;
}

double event_number(struct event *event, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number > (double)INT64_MAX) {
        mark_bad(event, key);
        return 0;
    }
    return number;
}

const char *event_text(struct event *event, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_string(value) || json_string_length(value) > EVENT_MAX_TEXT_BYTES) {
        mark_bad(event, key);
        return "";
    }
    return json_string_value(value);
}

static bool has_argument(const struct event *event, const char *key)
{
    return json_object_get(event->arguments, key) != NULL;
}

static double argument(struct event *event, const char *key)
{
    return event_number(event, event->arguments, key);
}

void totals_init(struct totals *totals)
{
    totals->regimes = json_object();
    totals->counters = json_object();
}

/* Each argument points to an entry's address. An entry starts with a pointer to its name. */
static int compare_names(const void *first, const void *second)
{
    const char *const *one = *(void *const *)first;
    const char *const *other = *(void *const *)second;
    return strcmp(*one, *other);
}

static void *find_entry(const struct name_table *table, const char *name)
{
    void *key = &name;
    void **found = bsearch(&key, table->entries, table->count, sizeof key, compare_names);
    return found != NULL ? *found : NULL;
}

/*
 * Returns the entry for `name`, or for `others` once the table is full. A new entry has `bytes`
 * bytes, and is zeroed except for its name.
 */
static void *find_or_add(struct name_table *table, const char *name, const char *others,
                         size_t bytes)
{
    void *entry = find_entry(table, name);
    if (entry == NULL && table->count >= TOTALS_MAX_NAMES) {
        table->overflowed = true;
        name = others;
        entry = find_entry(table, name);
    }
    if (entry == NULL) {
        entry = memset(allocate(bytes + strlen(name) + 1), 0, bytes);
        *(const char **)entry = memcpy((char *)entry + bytes, name, strlen(name) + 1);
        table->entries[table->count++] = entry;
        qsort(table->entries, table->count, sizeof entry, compare_names);
    }
    return entry;
}

/* Adds the value, and keeps the task's name if it is the largest so far. */
static void add_named(struct histogram *histogram, json_t **task_name, double value,
                      const char *name)
{
    if (*task_name == NULL || value > histogram->all.largest) {
        json_decref(*task_name);
        *task_name = json_string(name);
    }
    histogram_add(histogram, value);
}

void totals_add_task(struct totals *totals, struct event *event)
{
    struct kind *kind = find_or_add(&totals->kinds, event_text(event, event->arguments, "kind"),
                                    other_kinds, sizeof *kind);
    add_named(&kind->wall, &kind->slowest, event->duration_ns, event->name);
    add_named(&kind->cpu, &kind->most_cpu, argument(event, "cpu_ns"), event->name);
    histogram_add(&kind->queued, argument(event, "queued_ns"));
    kind->longest_queue = fmax(kind->longest_queue, argument(event, "queue_length"));
    if (has_argument(event, "memory_bytes")) {
        add_named(&kind->memory, &kind->largest, argument(event, "memory_bytes"), event->name);
    }
    if (has_argument(event, "paused_ns")) {
        kind->paused_ns += argument(event, "paused_ns");
    }
    kind->cancelled += json_is_true(json_object_get(event->arguments, "cancelled"));
}

void totals_add_wait(struct totals *totals, const struct event *event)
{
    histogram_add(&totals->waits, event->duration_ns);
    if (strcmp(event->name, unnamed_wait) != 0) {
        struct call *call = find_or_add(&totals->calls, event->name, other_calls, sizeof *call);
        histogram_add(&call->wall, event->duration_ns);
    }
}

void totals_add_stop(struct stops *stops, struct event *event)
{
    histogram_add(&stops->to_stop, argument(event, "to_stop_ns"));
    histogram_add(&stops->stopped, argument(event, "stopped_ns"));
    histogram_add(&stops->to_resume, argument(event, "to_resume_ns"));
    stops->timed_out += json_is_true(json_object_get(event->arguments, "timed_out"));
}

static void add_labelled(struct totals *totals, json_t *groups, const char *group,
                         const char *label, double amount)
{
    if (json_object_get(json_object_get(groups, group), label) == NULL &&
        (strlen(label) > EVENT_MAX_TEXT_BYTES || totals->label_count++ >= MAX_LABELS)) {
        return;
    }
    add_to(object_at(groups, group), label, amount);
}

void totals_add_regime(struct totals *totals, struct event *event)
{
    add_labelled(totals, totals->regimes, event->name,
                 event_text(event, event->arguments, "reason"), 1);
}

void totals_add_counter(struct totals *totals, const char *part, const char *name, double total)
{
    if (strncmp(name, "longest_", strlen("longest_")) == 0) {
        const json_t *so_far = json_object_get(json_object_get(totals->counters, part), name);
        total = fmax(total - json_number_value(so_far), 0);
    }
    add_labelled(totals, totals->counters, part, name, total);
}

static json_t *finish_kind(void *entry)
{
    struct kind *kind = entry;
    json_t *count = whole(kind->wall.all.count);
    return json_pack("{ss so so so so so so so so so so so?}", "kind", kind->name, "count", count,
                     "cancelled", whole(kind->cancelled), "wall_ns", histogram_finish(&kind->wall),
                     "cpu_ns", histogram_finish(&kind->cpu), "queued_ns",
                     histogram_finish(&kind->queued), "memory_bytes",
                     histogram_finish(&kind->memory), "paused_ns", whole(kind->paused_ns),
                     "longest_queue", whole(kind->longest_queue), "slowest", kind->slowest,
                     "dearest", kind->most_cpu, "largest", kind->largest);
}

static json_t *finish_call(void *entry)
{
    struct call *call = entry;
    return json_pack("{ss so}", "call", call->name, "wall_ns", histogram_finish(&call->wall));
}

/* Frees the entries, and lists what `finish` makes of them, largest first by `path`. */
static json_t *finish_table(struct name_table *table, json_t *(*finish)(void *entry),
                            const char *path)
{
    json_t *list = json_array();
    for (size_t index = 0; index < table->count; index++) {
        json_array_append_new(list, finish(table->entries[index]));
        free(table->entries[index]);
    }
    sort_by(list, path);
    return list;
}

static json_t *finish_stops(struct stops *stops)
{
    json_t *count = whole(stops->to_stop.all.count);
    return json_pack("{so so so so so}", "count", count, "timed_out", whole(stops->timed_out),
                     "to_stop_ns", histogram_finish(&stops->to_stop), "stopped_ns",
                     histogram_finish(&stops->stopped), "to_resume_ns",
                     histogram_finish(&stops->to_resume));
}

static json_t *finish_regimes(json_t *regimes)
{
    json_t *list = json_array();
    EACH_MEMBER(regime, reasons, regimes) {
        EACH_MEMBER(reason, count, reasons) {
            json_array_append_new(
                list, json_pack("{ss ss sO}", "regime", regime, "reason", reason, "count", count));
        }
    }
    json_decref(regimes);
    sort_by(list, "count");
    return list;
}

/*
 * Sorts the keys, so that their order in the traces does not affect the report. Releases `object`.
 */
static json_t *sort_keys(json_t *object)
{
    char *text = json_dumps(object, JSON_SORT_KEYS);
    json_t *sorted = json_loads(text, 0, NULL);
    free(text);
    json_decref(object);
    return sorted;
}

void totals_finish(struct totals *totals, json_t *summary)
{
    json_object_set_new(summary, "tasks",
                        finish_table(&totals->kinds, finish_kind, "cpu_ns.total"));
    json_object_set_new(summary, "pauses_ns", histogram_finish(&totals->pauses));
    json_object_set_new(summary, "stops", finish_stops(&totals->stops));
    json_object_set_new(summary, "handshakes", finish_stops(&totals->handshakes));
    json_object_set_new(summary, "long_waits_ns", histogram_finish(&totals->waits));
    json_object_set_new(summary, "long_waits_by_call",
                        finish_table(&totals->calls, finish_call, "wall_ns.total"));
    json_object_set_new(summary, "regimes", finish_regimes(totals->regimes));
    json_object_set_new(summary, "counters", sort_keys(totals->counters));
}
