/* Unknown events are ignored, so that later releases can add new ones. */
#include "report/process.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    NEWEST_VERSION = 1,
    /* Each limit keeps a table to a few megabytes. */
    MAX_THREAD_NAMES = 50000,
    MAX_THREAD_NAME_BYTES = 64,
    MAX_LATE_THREADS = 4096,
    MAX_THROTTLED_POOLS = 4096,
    MAX_LIVE_COUNTERS = 100000,
    MAX_KEY_BYTES = 64,
    LATE_THREADS_KEPT = 3
};

void process_init(struct process *process, struct totals *totals)
{
    *process = (struct process){.totals = totals,
                                .thread_names = json_object(),
                                .late_threads = json_object(),
                                .objects = json_object(),
                                .throttled = json_object(),
                                .first_ns = INFINITY};
}

static void read_header(struct process *process, struct event *event)
{
    const json_t *arguments = event->arguments;
    process->summary = json_pack(
        "{ss ss so sn so so sb so}", "program", event_text(event, arguments, "program"), "host",
        event_text(event, arguments, "host"), "pid", whole(event_number(event, event->all, "pid")),
        "rank", "cpus", whole(event_number(event, arguments, "cpus")), "unix_time_us",
        whole(event_number(event, arguments, "unix_time_us")), "ended",
        json_is_true(json_object_get(arguments, "ended")), "dropped",
        whole(event_number(event, arguments, "dropped")));
}

static void read_metadata(struct process *process, struct event *event)
{
    if (strcmp(event->name, "process_name") == 0 && value_at(event->arguments, "rank") != NULL) {
        json_object_set_new(process->summary, "rank",
                            whole(event_number(event, event->arguments, "rank")));
    } else if (strcmp(event->name, "thread_name") == 0) {
        struct short_text key = format_short("%.0f", event_number(event, event->all, "tid"));
        const char *name = event_text(event, event->arguments, "name");
        if (json_object_size(process->thread_names) < MAX_THREAD_NAMES &&
            strlen(name) <= MAX_THREAD_NAME_BYTES) {
            json_object_set_new(process->thread_names, key.text, json_string(name));
        }
    }
}

static void read_task(struct process *process, struct event *event)
{
    process->has_pool = true;
    totals_add_task(process->totals, event);
}

static void read_pause(struct process *process, struct event *event)
{
    histogram_add(&process->totals->pauses, event->duration_ns);
}

static void read_wait(struct process *process, struct event *event)
{
    totals_add_wait(process->totals, event);
}

static void read_regime(struct process *process, struct event *event)
{
    totals_add_regime(process->totals, event);
}

static void read_handshake(struct process *process, struct event *event)
{
    totals_add_stop(&process->totals->handshakes, event);
}

static void read_stop(struct process *process, struct event *event)
{
    const json_t *arguments = event->arguments;
    totals_add_stop(&process->totals->stops, event);
    process->stops++;
    if (json_object_get(arguments, "last_tid") == NULL) {
        return;
    }
    double id = event_number(event, arguments, "last_tid");
    struct short_text key = format_short("%.0f", id);
    if (json_object_get(process->late_threads, key.text) == NULL &&
        json_object_size(process->late_threads) >= MAX_LATE_THREADS) {
        return;
    }
    json_t *thread = object_at(process->late_threads, key.text);
    json_object_set_new(thread, "tid", whole(id));
    add_to(thread, "stops", 1);
    add_to(thread, "to_stop_ns", event_number(event, arguments, "to_stop_ns"));
    if (json_object_get(arguments, "last_name") != NULL) {
        json_object_set_new(thread, "name", json_string(event_text(event, arguments, "last_name")));
    }
}

/* The process counts as throttled while any of its pools is. */
static void read_throttle(struct process *process, struct event *event)
{
    const char *pool = event_text(event, json_object_get(event->all, "id2"), "local");
    if (json_object_size(process->throttled) > 0) {
        process->throttled_ns += fmax(event->start_ns - process->throttled_since_ns, 0);
    }
    process->throttled_since_ns = fmax(process->throttled_since_ns, event->start_ns);
    process->has_pool = true;
    if (strcmp(text_at(event->all, "ph"), "b") != 0) {
        json_object_del(process->throttled, pool);
    } else if (json_object_size(process->throttled) < MAX_THROTTLED_POOLS) {
        json_object_set_new(process->throttled, pool, json_true());
    }
}

static void read_usage(struct process *process, struct event *event)
{
    static const char *const keys[] = {"application_ns", "workers_ns", "waiting_ns", "tracing_ns"};
    bool is_cpu = strcmp(event->name, "cpu") == 0;
    if (!is_cpu && strcmp(event->name, "runnable") != 0) {
        return;
    }
    json_t *usage = json_object();
    for (size_t index = 0; index < (is_cpu ? 4 : 2); index++) {
        add_to(usage, keys[index], event_number(event, event->arguments, keys[index]));
    }
    json_object_set_new(process->summary, event->name, usage);
}

/* Adds an object's final counters to the totals. */
static void add_final_counters(struct process *process, const char *part, json_t *counters)
{
    EACH_MEMBER(name, total, counters) {
        totals_add_counter(process->totals, part, name, json_number_value(total));
    }
    process->entries -= json_object_size(counters);
}

static void read_counters(struct process *process, struct event *event)
{
    const char *id = text_at(event->all, "id");
    if (process->entries >= MAX_LIVE_COUNTERS &&
        json_object_get(json_object_get(process->objects, event->name), id) == NULL) {
        return;
    }
    json_t *objects = object_at(process->objects, event->name);
    json_t *counters = object_at(objects, id);
    process->entries -= json_object_size(counters);
    EACH_MEMBER(name, total, json_object_get(event->all, "args")) {
        if (strlen(name) <= MAX_KEY_BYTES) {
            json_object_set_new(counters, name, whole(event_number(event, event->arguments, name)));
        }
    }
    process->entries += json_object_size(counters);
    if (strcmp(text_at(event->all, "cat"), "counters,last") == 0) {
        add_final_counters(process, event->name, counters);
        json_object_del(objects, id);
    }
}

static const struct {
    const char *category;
    bool has_duration;
    void (*read)(struct process *process, struct event *event);
} handlers[] = {
    {"task", true, read_task},           {"pause", true, read_pause},
    {"wait", true, read_wait},           {"stop", true, read_stop},
    {"handshake", true, read_handshake}, {"regime", false, read_regime},
    {"throttle", false, read_throttle},  {"usage", false, read_usage},
    {"counters", false, read_counters},  {"counters,last", false, read_counters},
};

static double time_in_ns(struct event *event, const char *key)
{
    return fmin(round(1000 * event_number(event, event->all, key)), (double)INT64_MAX);
}

static void read_timed_event(struct process *process, struct event *event)
{
    const char *category = text_at(event->all, "cat");
    for (size_t index = 0; index < sizeof handlers / sizeof *handlers; index++) {
        if (strcmp(category, handlers[index].category) == 0) {
            event->name = event_text(event, event->all, "name");
            event->start_ns = time_in_ns(event, "ts");
            event->duration_ns = handlers[index].has_duration ? time_in_ns(event, "dur") : 0;
            process->first_ns = fmin(process->first_ns, event->start_ns);
            process->last_ns = fmax(process->last_ns, event->start_ns + event->duration_ns);
            handlers[index].read(process, event);
            return;
        }
    }
}

static bool check_header(struct process *process, const struct event *event)
{
    double version = number_at(event->arguments, "version");
    if (strcmp(event->name, "lull_trace") != 0 || version < 1) {
        (void)snprintf(process->problem, sizeof process->problem,
                       "not a lull trace: its first event is not \"lull_trace\" with a version");
        return false;
    }
    if (version > NEWEST_VERSION) {
        (void)snprintf(
            process->problem, sizeof process->problem,
            "the trace has format version %g, and this lull reads up to %d; use a newer one",
            version, NEWEST_VERSION);
        return false;
    }
    return true;
}

bool process_read_event(struct process *process, const json_t *json)
{
    struct event event = {
        .all = json, .arguments = json_object_get(json, "args"), .name = text_at(json, "name")};
    if (process->summary == NULL) {
        if (!check_header(process, &event)) {
            return false;
        }
        read_header(process, &event);
    } else if (strcmp(event_text(&event, json, "ph"), "M") != 0) {
        read_timed_event(process, &event);
    } else if (strcmp(event.name, "lull_trace") == 0) {
        (void)snprintf(process->problem, sizeof process->problem,
                       "a second trace starts here; give each process's file by itself");
        return false;
    } else {
        read_metadata(process, &event);
    }
    if (event.bad_field != NULL) {
        (void)snprintf(process->problem, sizeof process->problem,
                       "damaged trace: this event's \"%s\" is missing or has a wrong value",
                       event.bad_field);
    }
    return event.bad_field == NULL;
}

static json_t *finish_late_threads(const struct process *process)
{
    json_t *list = json_array();
    EACH_MEMBER(id, thread, process->late_threads) {
        if (json_object_get(thread, "name") == NULL) {
            json_object_set_new(thread, "name", json_string(text_at(process->thread_names, id)));
        }
        json_array_append(list, thread);
    }
    sort_by(list, "to_stop_ns");
    sort_by(list, "stops");
    while (json_array_size(list) > LATE_THREADS_KEPT) {
        json_array_remove(list, json_array_size(list) - 1);
    }
    return list;
}

static void finish_counters(struct process *process)
{
    EACH_MEMBER(part, objects, process->objects) {
        EACH_MEMBER(id, counters, objects) {
            add_final_counters(process, part, counters);
        }
    }
}

json_t *process_finish(struct process *process)
{
    json_t *summary = process->summary;
    if (summary != NULL) {
        if (json_object_size(process->throttled) > 0) {
            process->throttled_ns += process->last_ns - process->throttled_since_ns;
        }
        add_to(summary, "duration_ns", fmax(process->last_ns - process->first_ns, 0));
        json_object_set_new(summary, "throttled_ns",
                            process->has_pool ? whole(process->throttled_ns) : json_null());
        add_to(summary, "stops", process->stops);
        bool has_mpi = value_at(process->objects, "mpi") != NULL;
        json_object_set_new(summary, "mpi", json_boolean(has_mpi));
        /* A preload that knew only MPI wrote no counters under its own name. */
        json_object_set_new(summary, "preload",
                            json_boolean(has_mpi || value_at(process->objects, "preload") != NULL));
        json_object_set_new(summary, "late_threads", finish_late_threads(process));
        finish_counters(process);
    }
    json_decref(process->thread_names);
    json_decref(process->late_threads);
    json_decref(process->objects);
    json_decref(process->throttled);
    return summary;
}

struct escaped_text process_title(const json_t *process)
{
    json_t *name =
        json_is_null(value_at(process, "rank"))
            ? json_sprintf("%s %.0f", text_at(process, "program"), number_at(process, "pid"))
            : json_sprintf("%s rank %.0f", text_at(process, "program"), number_at(process, "rank"));
    struct escaped_text escaped = escape(json_string_value(name));
    json_decref(name);
    return escaped;
}
