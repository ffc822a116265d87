#include "cli/report/tables.h"

#include "cli/report/summary.h"

#include <math.h>
#include <string.h>

/* Of processes and of late threads; --json has them all. */
enum {
    MOST_ROWS = 32
};

const struct cpu_part tables_cpu_parts[TABLES_CPU_PARTS] = {{"application", "application_ns"},
                                                            {"workers", "workers_ns"},
                                                            {"waiting", "waiting_ns"},
                                                            {"tracing", "tracing_ns"}};

/* The cells are plain strings. */
#define ROW(table, ...) add_row(table, (const char *const[]){__VA_ARGS__, NULL})

static void add_row(json_t *table, const char *const *cells)
{
    json_t *row = json_array();
    for (; *cells != NULL; cells++) {
        json_array_append_new(row, json_string(show(*cells).text));
    }
    json_array_append_new(json_object_get(table, "rows"), row);
}

static json_t *start(const char *title, const char *sides)
{
    return json_pack("{ss ss s[]}", "title", title, "sides", sides, "rows");
}

static size_t count_rows(const json_t *table)
{
    return json_array_size(json_object_get(table, "rows")) - 1;
}

struct shown tables_overview(const json_t *summary)
{
    const json_t *processes = value_at(summary, "processes");
    const json_t *first = json_array_get(processes, 0);
    size_t count = json_array_size(processes);
    json_t *hosts = json_object();
    size_t index = 0;
    const json_t *process = NULL;
    json_array_foreach(processes, index, process) {
        json_object_set_new(hosts, text_at(process, "host"), json_true());
    }
    struct phrase mean = say_time(number_at(summary, "duration_ns") / (double)count);
    json_t *where = json_object_size(hosts) == 1
                        ? json_string(text_at(first, "host"))
                        : json_sprintf("%zu hosts", json_object_size(hosts));
    json_t *line = count == 1 ? json_sprintf("%s on %s, for %s", summary_name_process(first).text,
                                             json_string_value(where), mean.text)
                              : json_sprintf("%zu processes on %s, for %s on average", count,
                                             json_string_value(where), mean.text);
    struct shown shown = show(json_string_value(line));
    json_decref(line);
    json_decref(where);
    json_decref(hosts);
    return shown;
}

json_t *tables_cpu(const json_t *summary)
{
    json_t *table = start("CPU time", "lrrr");
    json_t *cpu = value_at(summary, "cpu");
    ROW(table, "used by", "time", "share", "runnable, not running");
    for (size_t part = 0; part < TABLES_CPU_PARTS && json_is_object(cpu); part++) {
        const char *key = tables_cpu_parts[part].key;
        const json_t *queued = value_at(value_at(summary, "runnable"), key);
        ROW(table, tables_cpu_parts[part].name, say_time(number_at(cpu, key)).text,
            say_percent(share(number_at(cpu, key), summary_total(cpu))).text,
            queued != NULL ? say_time(json_number_value(queued)).text : "");
    }
    return table;
}

static void add_spread(json_t *table, const char *what, const char *measure, const json_t *spread,
                       struct phrase (*say)(double), const char *note)
{
    if (json_is_object(spread)) {
        ROW(table, what, measure, say_count(number_at(spread, "count")).text,
            say(number_at(spread, "total")).text, say(number_at(spread, "mean")).text,
            say(number_at(spread, "p99")).text, say(number_at(spread, "max")).text, note);
    }
}

static json_t *list_tasks(const json_t *summary)
{
    json_t *table = start("Tasks", "llrrrrrl");
    ROW(table, "kind", "measure", "count", "total", "mean", "p99", "max", "task with the max");
    size_t index = 0;
    const json_t *kind = NULL;
    json_array_foreach(value_at(summary, "tasks"), index, kind) {
        add_spread(table, text_at(kind, "kind"), "wall", value_at(kind, "wall_ns"), say_time,
                   text_at(kind, "slowest"));
        add_spread(table, "", "CPU", value_at(kind, "cpu_ns"), say_time, text_at(kind, "dearest"));
        add_spread(table, "", "queued", value_at(kind, "queued_ns"), say_time, "");
        add_spread(table, "", "memory", value_at(kind, "memory_bytes"), say_bytes,
                   text_at(kind, "largest"));
    }
    return table;
}

static void add_stops(json_t *table, const char *what, const json_t *stops)
{
    char note[sizeof(struct phrase) + sizeof " timed out"] = "";
    if (number_at(stops, "timed_out") > 0) {
        (void)snprintf(note, sizeof note, "%s timed out",
                       say_count(number_at(stops, "timed_out")).text);
    }
    add_spread(table, what, "to stop", value_at(stops, "to_stop_ns"), say_time, note);
    add_spread(table, "", "stopped", value_at(stops, "stopped_ns"), say_time, "");
    add_spread(table, "", "to resume", value_at(stops, "to_resume_ns"), say_time, "");
}

static json_t *list_delays(const json_t *summary)
{
    json_t *table = start("Stops, pauses and waits", "llrrrrrl");
    ROW(table, "what", "measure", "count", "total", "mean", "p99", "max", "");
    add_stops(table, "stops of the world", value_at(summary, "stops"));
    add_stops(table, "handshakes", value_at(summary, "handshakes"));
    add_spread(table, "workers' pauses", "wall", value_at(summary, "pauses_ns"), say_time, "");
    add_spread(table, "long waits", "wall", value_at(summary, "long_waits_ns"), say_time, "");
    return table;
}

static json_t *list_late_threads(const json_t *summary)
{
    json_t *table = start("Threads that were the last to stop", "lrlrrr");
    ROW(table, "thread", "id", "process", "stops", "of", "mean time to stop");
    size_t index = 0;
    const json_t *process = NULL;
    json_array_foreach(value_at(summary, "processes"), index, process) {
        const json_t *threads = value_at(process, "late_threads");
        for (size_t at = 0; at < json_array_size(threads) && count_rows(table) < MOST_ROWS; at++) {
            const json_t *thread = json_array_get(threads, at);
            struct phrase id;
            (void)snprintf(id.text, sizeof id.text, "%.0f", number_at(thread, "tid"));
            ROW(table, text_at(thread, "name"), id.text, summary_name_process(process).text,
                say_count(number_at(thread, "stops")).text,
                say_count(number_at(process, "stops")).text,
                say_time(number_at(thread, "to_stop_ns") / number_at(thread, "stops")).text);
        }
    }
    return table;
}

static json_t *list_regimes(const json_t *summary)
{
    json_t *table = start("Changes of waiting regime", "llr");
    ROW(table, "to", "because of", "count");
    size_t index = 0;
    const json_t *regime = NULL;
    json_array_foreach(value_at(summary, "regimes"), index, regime) {
        ROW(table, text_at(regime, "regime"), text_at(regime, "reason"),
            say_count(number_at(regime, "count")).text);
    }
    return table;
}

static json_t *list_processes(const json_t *summary)
{
    const json_t *processes = value_at(summary, "processes");
    size_t count = json_array_size(processes);
    json_t *table = start(count > MOST_ROWS ? "The first 32 processes" : "Processes", "llrrrrrr");
    ROW(table, "process", "host", "ran for", "application", "workers", "waiting", "not running",
        "throttled");
    for (size_t index = 0; count > 1 && index < count && index < MOST_ROWS; index++) {
        const json_t *process = json_array_get(processes, index);
        double duration = number_at(process, "duration_ns");
        ROW(table, summary_name_process(process).text, text_at(process, "host"),
            say_time(duration).text, say_time(number_at(process, "cpu.application_ns")).text,
            say_time(number_at(process, "cpu.workers_ns")).text,
            say_time(number_at(process, "cpu.waiting_ns")).text,
            say_time(summary_total(value_at(process, "runnable"))).text,
            json_is_null(value_at(process, "throttled_ns"))
                ? ""
                : say_percent(share(number_at(process, "throttled_ns"), duration)).text);
    }
    return table;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static struct phrase say_counter(const char *name, double total)
{
    if (ends_with(name, "_ns")) {
        return say_time(total);
    }
    return ends_with(name, "bytes") ? say_bytes(total) : say_count(total);
}

static json_t *list_counters(const json_t *summary)
{
    json_t *table = start("Counters that are not zero", "llr");
    ROW(table, "part", "counter", "total");
    const char *part = NULL;
    json_t *totals = NULL;
    json_object_foreach(value_at(summary, "counters"), part, totals) {
        size_t earlier_rows = count_rows(table);
        const char *name = NULL;
        json_t *total = NULL;
        json_object_foreach(totals, name, total) {
            if (json_number_value(total) > 0) {
                ROW(table, count_rows(table) == earlier_rows ? part : "", name,
                    say_counter(name, json_number_value(total)).text);
            }
        }
    }
    return table;
}

json_t *tables_details(const json_t *summary)
{
    json_t *(*const listers[])(const json_t *) = {list_tasks,     list_delays,  list_late_threads,
                                                  list_processes, list_regimes, list_counters};
    json_t *tables = json_array();
    for (size_t index = 0; index < sizeof listers / sizeof *listers; index++) {
        json_t *table = listers[index](summary);
        if (count_rows(table) > 0) {
            json_array_append(tables, table);
        }
        json_decref(table);
    }
    return tables;
}

struct phrase tables_say_change(const json_t *change)
{
    double before = number_at(change, "before");
    double after = number_at(change, "after");
    if (before == 0 || after == 0) {
        return before == 0 ? (struct phrase){"new"} : (struct phrase){"gone"};
    }
    struct phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.20sx %s",
                   say_factor(fmax(before, after) / fmin(before, after)).text,
                   after > before ? "more" : "less");
    return phrase;
}

json_t *tables_changes(const json_t *changes)
{
    json_t *table = start("What changed", "rlrrr");
    ROW(table, "", "what", "before", "after", "change");
    size_t index = 0;
    const json_t *change = NULL;
    json_array_foreach(changes, index, change) {
        ROW(table, say_count((double)index + 1).text, text_at(change, "what"),
            changes_say(change, "before").text, changes_say(change, "after").text,
            tables_say_change(change).text);
    }
    return table;
}
