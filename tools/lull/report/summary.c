#include "report/summary.h"

#include "cli.h"
#include "report/findings.h"
#include "report/merge.h"
#include "report/process.h"
#include "report/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

struct reading {
    struct inputs *inputs;
    uint64_t earlier_bytes; /* the size of the files that have been read */
    json_t *processes;
    json_t *warnings;
    struct totals totals;
    struct reader reader;
};

static void warn(struct reading *reading, json_t *message)
{
    inputs_hide_progress(reading->inputs);
    cli_error(0, "warning: %s", json_string_value(message));
    json_array_append_new(reading->warnings, message);
}

static void warn_of_overflow(struct reading *reading, const struct name_table *table,
                             const char *what)
{
    if (table->overflowed) {
        warn(reading, json_sprintf("only the first %d %s are told apart", TOTALS_MAX_NAMES, what));
    }
}

static enum reader_result read_events(struct reading *reading, struct process *process)
{
    for (;;) {
        json_t *event = NULL;
        enum reader_result result = reader_next(&reading->reader, &event);
        inputs_show_progress(reading->inputs, reading->earlier_bytes + reading->reader.bytes_read);
        if (result != READER_EVENT) {
            return result;
        }
        bool is_valid = process_read_event(process, event);
        json_decref(event);
        if (!is_valid) {
            return READER_BAD;
        }
    }
}

/* Prints any warning or error about the file. Returns whether the report can continue. */
static bool check_result(struct reading *reading, const struct process *process,
                         enum reader_result result, const char *file)
{
    const struct reader *reader = &reading->reader;
    if (result == READER_TRUNCATED) {
        warn(reading, json_sprintf("%s:%" PRIu64 ": the file is cut short; %s", file, reader->line,
                                   process->summary != NULL ? "it is read up to there"
                                                            : "it has no whole event"));
        return true;
    }
    if (result == READER_END && process->summary != NULL) {
        if (!json_is_true(json_object_get(process->summary, "ended"))) {
            warn(reading, json_sprintf("%s: the trace has no end: its process was killed, left by "
                                       "exec or _exit, or is still running",
                                       file));
        }
        return true;
    }
    const char *reason = strerror(errno);
    inputs_hide_progress(reading->inputs);
    if (result == READER_UNREADABLE) {
        cli_error(0, "cannot read %s: %s", file, reason);
    } else if (process->problem[0] != '\0') {
        cli_error(0, "%s:%" PRIu64 ": %s", file, reader->line, escape(process->problem).text);
    } else {
        cli_error(0, "%s:%" PRIu64 ": %s: %s", file, reader->line,
                  process->summary != NULL ? "damaged trace" : "not a lull trace",
                  result == READER_END ? "it has no event" : escape(reader->problem).text);
    }
    return false;
}

static bool read_file(struct reading *reading, const char *path)
{
    bool is_standard = strcmp(path, INPUTS_STANDARD) == 0;
    struct escaped_text name = escape(is_standard ? "standard input" : path);
    FILE *file = is_standard ? stdin : fopen(path, "rbe");
    if (file == NULL) {
        return cli_error(false, "cannot read %s: %s", name.text, strerror(errno));
    }
    struct stat status;
    bool has_size = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    reader_init(&reading->reader, file, has_size ? (uint64_t)status.st_size : UINT64_MAX);
    struct process process;
    process_init(&process, &reading->totals);
    enum reader_result result = read_events(reading, &process);
    bool ok = check_result(reading, &process, result, name.text);
    reading->earlier_bytes += reading->reader.bytes_read;
    json_t *summary = process_finish(&process);
    if (summary != NULL) {
        json_object_set_new(summary, "cut", json_boolean(result == READER_TRUNCATED));
        json_array_append_new(reading->processes, summary);
    }
    if (!is_standard) {
        (void)fclose(file);
    }
    return ok;
}

/* The sum of the processes' objects under `key`, or null if none has one. */
static json_t *sum_over_processes(json_t *processes, const char *key)
{
    json_t *sum = json_object();
    EACH_ELEMENT(process, processes) {
        EACH_MEMBER(name, amount, json_object_get(process, key)) {
            add_to(sum, name, json_number_value(amount));
        }
        if (json_object_get(process, key) == NULL) {
            json_object_set_new(process, key, json_null());
        }
    }
    if (json_object_size(sum) == 0) {
        json_decref(sum);
        return json_null();
    }
    return sum;
}

static void add_totals(json_t *summary, json_t *processes)
{
    static const char *const keys[] = {"duration_ns", "throttled_ns", "dropped"};
    EACH_ELEMENT(process, processes) {
        for (size_t key = 0; key < sizeof keys / sizeof *keys; key++) {
            add_to(summary, keys[key], number_at(process, keys[key]));
        }
        bool has_pool = !json_is_null(value_at(process, "throttled_ns"));
        add_to(summary, "pool_duration_ns", has_pool ? number_at(process, "duration_ns") : 0);
    }
    json_object_set_new(summary, "cpu", sum_over_processes(processes, "cpu"));
    json_object_set_new(summary, "runnable", sum_over_processes(processes, "runnable"));
}

json_t *summary_read(struct inputs *inputs)
{
    struct reading *reading =
        &(struct reading){.inputs = inputs, .processes = json_array(), .warnings = json_array()};
    totals_init(&reading->totals);
    bool ok = true;
    EACH_MEMBER(key, path, inputs->paths) {
        ok = ok && read_file(reading, json_string_value(path));
    }
    inputs_hide_progress(inputs);
    if (ok) {
        warn_of_overflow(reading, &reading->totals.kinds, "kinds of task");
        warn_of_overflow(reading, &reading->totals.calls, "calls with long waits");
    }
    if (ok && json_array_size(reading->processes) == 0) {
        ok = cli_error(false, "there is no event to report on");
    }
    json_t *summary =
        json_pack("{ss si sn so so}", "format", "lull-report", "version", SUMMARY_VERSION,
                  "findings", "warnings", reading->warnings, "processes", reading->processes);
    merge_preload_traces(reading->processes);
    add_totals(summary, reading->processes);
    totals_finish(&reading->totals, summary);
    if (!ok) {
        json_decref(summary);
        return NULL;
    }
    json_object_set_new(summary, "findings", findings_list(summary));
    return summary;
}
