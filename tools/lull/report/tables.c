#include "report/tables.h"

#include "report/changes.h"
#include "report/process.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* The limit on rows of processes and of late threads. --json lists them all. */
enum {
    MAX_ROWS = 32
};

const struct cpu_part tables_cpu_parts[TABLES_CPU_PARTS] = {{"application", "application_ns"},
                                                            {"workers", "workers_ns"},
                                                            {"waiting", "waiting_ns"},
                                                            {"tracing", "tracing_ns"}};

/* Adds a row. Each further argument is a string for one cell. */
#define ROW(table, ...) add_row(table, (const char *const[]){__VA_ARGS__, NULL})

static void add_row(json_t *table, const char *const *cells)
{
    json_t *row = json_array();
    for (; *cells != NULL; cells++) {
        json_array_append_new(row, json_string(escape(*cells).text));
    }
    json_array_append_new(json_object_get(table, "rows"), row);
}

static json_t *new_table(const char *title, const char *alignments)
{
    return json_pack("{ss ss s[]}", "title", title, "alignments", alignments, "rows");
}

static size_t count_rows(const json_t *table)
{
    return json_array_size(json_object_get(table, "rows")) - 1;
}

/* Only right-aligned columns hold numbers. In a left-aligned one, "0" is a name. */
static bool is_blank_or_zero(const json_t *row, size_t column, char alignment)
{
    const char *cell = json_string_value(json_array_get(row, column));
    return *cell == '\0' || (alignment == 'r' && strpbrk(cell, "123456789") == NULL);
}

static void drop_empty_rows(json_t *rows, const char *alignments)
{
    for (size_t index = json_array_size(rows) - 1; index > 0; index--) {
        const json_t *row = json_array_get(rows, index);
        bool has_number = false;
        for (size_t column = 0; alignments[column] != '\0'; column++) {
            has_number |= alignments[column] == 'r' && !is_blank_or_zero(row, column, 'r');
        }
        if (!has_number) {
            json_array_remove(rows, index);
        }
    }
}

static bool is_column_empty(const json_t *rows, size_t column, char alignment)
{
    for (size_t index = 1; index < json_array_size(rows); index++) {
        if (!is_blank_or_zero(json_array_get(rows, index), column, alignment)) {
            return false;
        }
    }
    return true;
}

static void drop_empty_columns(json_t *table)
{
    const json_t *rows = value_at(table, "rows");
    char kept_alignments[TABLES_MAX_COLUMNS];
    size_t kept = 0;
    for (const char *alignment = text_at(table, "alignments"); *alignment != '\0'; alignment++) {
        if (is_column_empty(rows, kept, *alignment)) {
            for (size_t index = 0; index < json_array_size(rows); index++) {
                json_array_remove(json_array_get(rows, index), kept);
            }
        } else {
            kept_alignments[kept++] = *alignment;
        }
    }
    json_object_set_new(table, "alignments", json_stringn(kept_alignments, kept));
}

/* Removes the empty rows and columns. If no row is left, it frees the table and returns NULL. */
static json_t *prune(json_t *table)
{
    drop_empty_rows(value_at(table, "rows"), text_at(table, "alignments"));
    if (count_rows(table) == 0) {
        json_decref(table);
        return NULL;
    }
    drop_empty_columns(table);
    return table;
}

struct escaped_text tables_overview(const json_t *summary)
{
    const json_t *processes = value_at(summary, "processes");
    const json_t *first = json_array_get(processes, 0);
    size_t count = json_array_size(processes);
    json_t *hosts = json_object();
    EACH_ELEMENT(process, processes) {
        json_object_set_new(hosts, text_at(process, "host"), json_true());
    }
    struct short_text mean = format_time(number_at(summary, "duration_ns") / (double)count);
    json_t *where = json_object_size(hosts) == 1
                        ? json_string(text_at(first, "host"))
                        : json_sprintf("%zu hosts", json_object_size(hosts));
    json_t *line = count == 1 ? json_sprintf("%s on %s, for %s", process_title(first).text,
                                             json_string_value(where), mean.text)
                              : json_sprintf("%zu processes on %s, for %s on average", count,
                                             json_string_value(where), mean.text);
    struct escaped_text escaped = escape(json_string_value(line));
    json_decref(line);
    json_decref(where);
    json_decref(hosts);
    return escaped;
}

json_t *tables_cpu(const json_t *summary)
{
    json_t *table = new_table("CPU time", "lrrr");
    json_t *cpu = value_at(summary, "cpu");
    ROW(table, "used by", "time", "share", "runnable, not running");
    for (size_t part = 0; part < TABLES_CPU_PARTS && json_is_object(cpu); part++) {
        const char *key = tables_cpu_parts[part].key;
        const json_t *queued = value_at(value_at(summary, "runnable"), key);
        ROW(table, tables_cpu_parts[part].name, format_time(number_at(cpu, key)).text,
            format_percent(share(number_at(cpu, key), sum_values(cpu))).text,
            queued != NULL ? format_time(json_number_value(queued)).text : "");
    }
    return prune(table);
}

static void add_histogram(json_t *table, const char *what, const char *measure,
                          const json_t *histogram, struct short_text (*format)(double),
                          const char *remark)
{
    if (json_is_object(histogram)) {
        ROW(table, what, measure, format_count(number_at(histogram, "count")).text,
            format(number_at(histogram, "total")).text, format(number_at(histogram, "mean")).text,
            format(number_at(histogram, "p99")).text, format(number_at(histogram, "max")).text,
            remark);
    }
}

static json_t *list_tasks(const json_t *summary)
{
    json_t *table = new_table("Tasks", "llrrrrrl");
    ROW(table, "kind", "measure", "count", "total", "mean", "p99", "max", "task with the max");
    EACH_ELEMENT(kind, value_at(summary, "tasks")) {
        add_histogram(table, text_at(kind, "kind"), "wall", value_at(kind, "wall_ns"), format_time,
                      text_at(kind, "slowest"));
        add_histogram(table, "", "CPU", value_at(kind, "cpu_ns"), format_time,
                      text_at(kind, "dearest"));
        add_histogram(table, "", "queued", value_at(kind, "queued_ns"), format_time, "");
        add_histogram(table, "", "memory", value_at(kind, "memory_bytes"), format_bytes,
                      text_at(kind, "largest"));
    }
    return table;
}

static void add_stops(json_t *table, const char *what, const json_t *stops)
{
    char remark[sizeof(struct short_text) + sizeof " timed out"] = "";
    if (number_at(stops, "timed_out") > 0) {
        (void)snprintf(remark, sizeof remark, "%s timed out",
                       format_count(number_at(stops, "timed_out")).text);
    }
    add_histogram(table, what, "to stop", value_at(stops, "to_stop_ns"), format_time, remark);
    add_histogram(table, "", "stopped", value_at(stops, "stopped_ns"), format_time, "");
    add_histogram(table, "", "to resume", value_at(stops, "to_resume_ns"), format_time, "");
}

static void add_long_waits(json_t *table, const json_t *summary)
{
    add_histogram(table, "long waits", "wall", value_at(summary, "long_waits_ns"), format_time, "");
    EACH_ELEMENT(call, value_at(summary, "long_waits_by_call")) {
        json_t *label = json_sprintf("in %s", text_at(call, "call"));
        add_histogram(table, "", json_string_value(label), value_at(call, "wall_ns"), format_time,
                      "");
        json_decref(label);
    }
}

/* The title names only the delays that occurred, as in "Stops, pauses and waits" or "Waits". */
static struct escaped_text delays_title(const json_t *summary)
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
    return escape(title);
}

static json_t *list_delays(const json_t *summary)
{
    json_t *table = new_table(delays_title(summary).text, "llrrrrrl");
    ROW(table, "what", "measure", "count", "total", "mean", "p99", "max", "");
    add_stops(table, "stops of the world", value_at(summary, "stops"));
    add_stops(table, "handshakes", value_at(summary, "handshakes"));
    add_histogram(table, "workers' pauses", "wall", value_at(summary, "pauses_ns"), format_time,
                  "");
    add_long_waits(table, summary);
    return table;
}

static json_t *list_late_threads(const json_t *summary)
{
    json_t *table = new_table("Threads that were the last to stop", "lrlrrr");
    ROW(table, "thread", "id", "process", "stops", "of", "mean time to stop");
    EACH_ELEMENT(process, value_at(summary, "processes")) {
        const json_t *threads = value_at(process, "late_threads");
        for (size_t at = 0; at < json_array_size(threads) && count_rows(table) < MAX_ROWS; at++) {
            const json_t *thread = json_array_get(threads, at);
            struct short_text id = format_short("%.0f", number_at(thread, "tid"));
            ROW(table, text_at(thread, "name"), id.text, process_title(process).text,
                format_count(number_at(thread, "stops")).text,
                format_count(number_at(process, "stops")).text,
                format_time(number_at(thread, "to_stop_ns") / number_at(thread, "stops")).text);
        }
    }
    return table;
}

static json_t *list_regimes(const json_t *summary)
{
    json_t *table = new_table("Changes of waiting regime", "llr");
    ROW(table, "to", "because of", "count");
    EACH_ELEMENT(regime, value_at(summary, "regimes")) {
        ROW(table, text_at(regime, "regime"), text_at(regime, "reason"),
            format_count(number_at(regime, "count")).text);
    }
    return table;
}

static json_t *list_processes(const json_t *summary)
{
    const json_t *processes = value_at(summary, "processes");
    size_t count = json_array_size(processes);
    json_t *table =
        new_table(count > MAX_ROWS ? "The first 32 processes" : "Processes", "llrrrrrr");
    ROW(table, "process", "host", "ran for", "application", "workers", "waiting", "not running",
        "throttled");
    for (size_t index = 0; count > 1 && index < count && index < MAX_ROWS; index++) {
        const json_t *process = json_array_get(processes, index);
        double duration = number_at(process, "duration_ns");
        ROW(table, process_title(process).text, text_at(process, "host"),
            format_time(duration).text, format_time(number_at(process, "cpu.application_ns")).text,
            format_time(number_at(process, "cpu.workers_ns")).text,
            format_time(number_at(process, "cpu.waiting_ns")).text,
            format_time(sum_values(value_at(process, "runnable"))).text,
            json_is_null(value_at(process, "throttled_ns"))
                ? ""
                : format_percent(share(number_at(process, "throttled_ns"), duration)).text);
    }
    return table;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static struct short_text format_counter(const char *name, double total)
{
    if (ends_with(name, "_ns")) {
        return format_time(total);
    }
    return ends_with(name, "bytes") ? format_bytes(total) : format_count(total);
}

static json_t *list_counters(const json_t *summary)
{
    json_t *table = new_table("Counters that are not zero", "llr");
    ROW(table, "part", "counter", "total");
    EACH_MEMBER(part, totals, value_at(summary, "counters")) {
        size_t earlier_rows = count_rows(table);
        EACH_MEMBER(name, total, totals) {
            if (json_number_value(total) > 0) {
                ROW(table, count_rows(table) == earlier_rows ? part : "", name,
                    format_counter(name, json_number_value(total)).text);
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

struct short_text tables_format_change(const json_t *change)
{
    double before = number_at(change, "before");
    double after = number_at(change, "after");
    if (before == 0 || after == 0) {
        return format_short("%s", before == 0 ? "new" : "gone");
    }
    double factor = fmax(before, after) / fmin(before, after);
    return format_short("%.*fx %s", factor<9.95, factor, after> before ? "more" : "less");
}

json_t *tables_changes(const json_t *changes)
{
    json_t *table = new_table("What changed", "rlrrr");
    ROW(table, "", "what", "before", "after", "change");
    EACH_ELEMENT(change, changes) {
        ROW(table, format_count((double)count_rows(table) + 1).text, text_at(change, "what"),
            changes_format(change, "before").text, changes_format(change, "after").text,
            tables_format_change(change).text);
    }
    return table;
}
