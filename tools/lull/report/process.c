/* Events that it does not know are passed over, so that later releases can add some. */
#include "report/process.h"

#include "report/values.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    NEWEST_VERSION = 1,
    /* Each limit keeps a table to a few megabytes. */
    MOST_THREAD_NAMES = 50000,
    MOST_THREAD_NAME_BYTES = 64,
    MOST_LATE_THREADS = 4096,
    MOST_LIVE_COUNTERS = 100000,
    MOST_KEY_BYTES = 64,
    LATE_THREADS_KEPT = 3
};

static struct phrase id_key(double id)
{
    struct phrase key;
    (void)snprintf(key.text, sizeof key.text, "%.0f", id);
    return key;
}

void process_init(struct process *process, struct tally *tally)
{
    *process = (struct process){.tally = tally,
                                .thread_names = json_object(),
                                .late_threads = json_object(),
                                .objects = json_object(),
                                .throttled = json_object(),
                                .first_ns = INFINITY};
}

static void take_header(struct process *process, struct event *event)
{
    const json_t *arguments = event->arguments;
    process->facts = json_pack(
        "{ss ss so sn so so sb so}", "program", event_text(event, arguments, "program"), "host",
        event_text(event, arguments, "host"), "pid", whole(event_number(event, event->all, "pid")),
        "rank", "cpus", whole(event_number(event, arguments, "cpus")), "unix_time_us",
        whole(event_number(event, arguments, "unix_time_us")), "ended",
        json_is_true(json_object_get(arguments, "ended")), "dropped",
        whole(event_number(event, arguments, "dropped")));
}

static void take_metadata(struct process *process, struct event *event)
{
    if (strcmp(event->name, "process_name") == 0 && value_at(event->arguments, "rank") != NULL) {
        json_object_set_new(process->facts, "rank",
                            whole(event_number(event, event->arguments, "rank")));
    } else if (strcmp(event->name, "thread_name") == 0) {
        struct phrase key = id_key(event_number(event, event->all, "tid"));
        const char *name = event_text(event, event->arguments, "name");
        if (json_object_size(process->thread_names) < MOST_THREAD_NAMES &&
            strlen(name) <= MOST_THREAD_NAME_BYTES) {
            json_object_set_new(process->thread_names, key.text, json_string(name));
        }
    }
}

static void take_task(struct process *process, struct event *event)
{
    process->has_pool = true;
    tally_task(process->tally, event);
}

static void take_pause(struct process *process, struct event *event)
{
    spread_add(&process->tally->pauses, event->duration_ns);
}

static void take_wait(struct process *process, struct event *event)
{
    tally_wait(process->tally, event);
}

static void take_regime(struct process *process, struct event *event)
{
    tally_regime(process->tally, event);
}

static void take_handshake(struct process *process, struct event *event)
{
    tally_stop(&process->tally->handshakes, event);
}

static void take_stop(struct process *process, struct event *event)
{
    const json_t *arguments = event->arguments;
    tally_stop(&process->tally->stops, event);
    process->stops++;
    if (json_object_get(arguments, "last_tid") == NULL) {
        return;
    }
    double id = event_number(event, arguments, "last_tid");
    struct phrase key = id_key(id);
    if (json_object_get(process->late_threads, key.text) == NULL &&
        json_object_size(process->late_threads) >= MOST_LATE_THREADS) {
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
static void take_throttle(struct process *process, struct event *event)
{
    const char *pool = event_text(event, json_object_get(event->all, "id2"), "local");
    if (json_object_size(process->throttled) > 0) {
        process->throttled_ns += fmax(event->start_ns - process->throttled_since_ns, 0);
    }
    process->throttled_since_ns = fmax(process->throttled_since_ns, event->start_ns);
    process->has_pool = true;
    if (strcmp(text_at(event->all, "ph"), "b") != 0) {
        json_object_del(process->throttled, pool);
    } else if (json_object_size(process->throttled) < MOST_LATE_THREADS) {
        json_object_set_new(process->throttled, pool, json_true());
    }
}

static void take_usage(struct process *process, struct event *event)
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
    json_object_set_new(process->facts, event->name, usage);
}

/* Hands an object's last totals to the tally. */
static void retire(struct process *process, const char *part, json_t *totals)
{
    const char *name = NULL;
    json_t *total = NULL;
    json_object_foreach(totals, name, total) {
        tally_counter(process->tally, part, name, json_number_value(total));
    }
    process->entries -= json_object_size(totals);
}

static void take_counters(struct process *process, struct event *event)
{
    const char *id = text_at(event->all, "id");
    if (process->entries >= MOST_LIVE_COUNTERS &&
        json_object_get(json_object_get(process->objects, event->name), id) == NULL) {
        return;
    }
    json_t *objects = object_at(process->objects, event->name);
    json_t *totals = object_at(objects, id);
    process->entries -= json_object_size(totals);
    const char *name = NULL;
    json_t *total = NULL;
    json_object_foreach(json_object_get(event->all, "args"), name, total) {
        if (strlen(name) <= MOST_KEY_BYTES) {
            json_object_set_new(totals, name, whole(event_number(event, event->arguments, name)));
        }
    }
    process->entries += json_object_size(totals);
    if (strcmp(text_at(event->all, "cat"), "counters,last") == 0) {
        retire(process, event->name, totals);
        json_object_del(objects, id);
    }
}

static const struct {
    const char *category;
    bool has_duration;
    void (*take)(struct process *process, struct event *event);
} takers[] = {
    {"task", true, take_task},           {"pause", true, take_pause},
    {"wait", true, take_wait},           {"stop", true, take_stop},
    {"handshake", true, take_handshake}, {"regime", false, take_regime},
    {"throttle", false, take_throttle},  {"usage", false, take_usage},
    {"counters", false, take_counters},  {"counters,last", false, take_counters},
};

static double time_in_ns(struct event *event, const char *key)
{
    return fmin(round(1000 * event_number(event, event->all, key)), (double)INT64_MAX);
}

static void take_timed(struct process *process, struct event *event)
{
    const char *category = text_at(event->all, "cat");
    for (size_t index = 0; index < sizeof takers / sizeof *takers; index++) {
        if (strcmp(category, takers[index].category) == 0) {
            event->name = event_text(event, event->all, "name");
            event->start_ns = time_in_ns(event, "ts");
            event->duration_ns = takers[index].has_duration ? time_in_ns(event, "dur") : 0;
            process->first_ns = fmin(process->first_ns, event->start_ns);
            process->last_ns = fmax(process->last_ns, event->start_ns + event->duration_ns);
            takers[index].take(process, event);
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

bool process_take(struct process *process, const json_t *json)
{
    struct event event = {
        .all = json, .arguments = json_object_get(json, "args"), .name = text_at(json, "name")};
    if (process->facts == NULL) {
        if (!check_header(process, &event)) {
            return false;
        }
        take_header(process, &event);
    } else if (strcmp(event_text(&event, json, "ph"), "M") != 0) {
        take_timed(process, &event);
    } else if (strcmp(event.name, "lull_trace") == 0) {
        (void)snprintf(process->problem, sizeof process->problem,
                       "a second trace starts here; give each process's file by itself");
        return false;
    } else {
        take_metadata(process, &event);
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
    const char *id = NULL;
    json_t *thread = NULL;
    json_object_foreach(process->late_threads, id, thread) {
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
    const char *part = NULL;
    json_t *objects = NULL;
    json_object_foreach(process->objects, part, objects) {
        const char *id = NULL;
        json_t *totals = NULL;
        json_object_foreach(objects, id, totals) {
            retire(process, part, totals);
        }
    }
}

json_t *process_finish(struct process *process)
{
    json_t *facts = process->facts;
    if (facts != NULL) {
        if (json_object_size(process->throttled) > 0) {
            process->throttled_ns += process->last_ns - process->throttled_since_ns;
        }
        add_to(facts, "duration_ns", fmax(process->last_ns - process->first_ns, 0));
        json_object_set_new(facts, "throttled_ns",
                            process->has_pool ? whole(process->throttled_ns) : json_null());
        add_to(facts, "stops", process->stops);
        json_object_set_new(facts, "mpi", json_boolean(value_at(process->objects, "mpi") != NULL));
        json_object_set_new(facts, "late_threads", finish_late_threads(process));
        finish_counters(process);
    }
    json_decref(process->thread_names);
    json_decref(process->late_threads);
    json_decref(process->objects);
    json_decref(process->throttled);
    return facts;
}
