#include "report/tables.h"

#include "report/summary.h"

#include <ctype.h>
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

/* Numbers are in the columns that are set to the right. On the left, "0" is somebody's name. */
static bool is_blank_or_zero(const json_t *row, size_t column, char side)
{
    const char *cell = json_string_value(json_array_get(row, column));
    return *cell == '\0' || (side == 'r' && strpbrk(cell, "123456789") == NULL);
}

static void drop_empty_rows(json_t *rows, const char *sides)
{
    for (size_t index = json_array_size(rows) - 1; index > 0; index--) {
        const json_t *row = json_array_get(rows, index);
        bool has_number = false;
        for (size_t column = 0; sides[column] != '\0'; column++) {
            has_number |= sides[column] == 'r' && !is_blank_or_zero(row, column, 'r');
        }
        if (!has_number) {
            json_array_remove(rows, index);
        }
    }
}

static bool is_column_empty(const json_t *rows, size_t column, char side)
{
    for (size_t index = 1; index < json_array_size(rows); index++) {
        if (!is_blank_or_zero(json_array_get(rows, index), column, side)) {
            return false;
        }
    }
    return true;
}

static void drop_empty_columns(json_t *table)
{
    const json_t *rows = value_at(table, "rows");
    char kept_sides[TABLES_MOST_COLUMNS];
    size_t kept = 0;
    for (const char *side = text_at(table, "sides"); *side != '\0'; side++) {
        if (is_column_empty(rows, kept, *side)) {
            for (size_t index = 0; index < json_array_size(rows); index++) {
                json_array_remove(json_array_get(rows, index), kept);
            }
        } else {
            kept_sides[kept++] = *side;
        }
    }
    json_object_set_new(table, "sides", json_stringn(kept_sides, kept));
}

/* Returns the table without its empty rows and columns, or frees it and returns NULL if none is
 * left. */
static json_t *prune(json_t *table)
{
    drop_empty_rows(value_at(table, "rows"), text_at(table, "sides"));
    if (count_rows(table) == 0) {
        json_decref(table);
        return NULL;
    }
    drop_empty_columns(table);
    return table;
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
    return prune(table);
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

static void add_long_waits(json_t *table, const json_t *summary)
{
    add_spread(table, "long waits", "wall", value_at(summary, "long_waits_ns"), say_time, "");
    size_t index = 0;
    const json_t *call = NULL;
    json_array_foreach(value_at(summary, "long_waits_by_call"), index, call) {
        json_t *label = json_sprintf("in %s", text_at(call, "call"));
        add_spread(table, "", json_string_value(label), value_at(call, "wall_ns"), say_time, "");
        json_decref(label);
    }
}

/* Names only those that happened, such as "Stops, pauses and waits" or "Waits". */
static struct shown name_delays(const json_t *summary)
{
    static const struct {
        const char *word;
        const char *count_path;
    } delays[] = {{"stops", "stops.count"},
                  {"handshakes", "handshakes.count"},
                  {"pauses", "pauses_ns.count"},
                  {"waits", "long_waits_ns.count"}};
    const char *words[sizeof delays / sizeof *delays];
    size_t count = 0;
    for (size_t index = 0; index < sizeof delays / sizeof *delays; index++) {
        if (number_at(summary, delays[index].count_path) > 0) {
            words[count++] = delays[index].word;
        }
    }
    char title[sizeof "stops, handshakes, pauses and waits"] = "";
    char *end = title;
    for (size_t index = 0; index < count; index++) {
        if (index > 0) {
            end = stpcpy(end, index + 1 < count ? ", " : " and ");
        }
        end = stpcpy(end, words[index]);
    }
    title[0] = (char)toupper(title[0]);
    return show(title);
}

static json_t *list_delays(const json_t *summary)
{
    json_t *table = start(name_delays(summary).text, "llrrrrrl");
    ROW(table, "what", "measure", "count", "total", "mean", "p99", "max", "");
    add_stops(table, "stops of the world", value_at(summary, "stops"));
    add_stops(table, "handshakes", value_at(summary, "handshakes"));
    add_spread(table, "workers' pauses", "wall", value_at(summary, "pauses_ns"), say_time, "");
    add_long_waits(table, summary);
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
        json_t *table = prune(listers[index](summary));
        if (table != NULL) {
            json_array_append_new(tables, table);
        }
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
