#include "report/summary.h"

#include "cli.h"
#include "report/process.h"
#include "report/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct reading {
    struct inputs *inputs;
    uint64_t earlier_bytes; /* of the files that are done */
    json_t *processes;
    json_t *warnings;
    struct tally tally;
    struct reader reader;
};

static void warn(struct reading *reading, json_t *sentence)
{
    inputs_hide_progress(reading->inputs);
    cli_error(0, "warning: %s", json_string_value(sentence));
    json_array_append_new(reading->warnings, sentence);
}

static void warn_of_overflow(struct reading *reading, const struct name_table *table,
                             const char *what)
{
    if (table->overflowed) {
        warn(reading, json_sprintf("only the first %d %s are told apart", TALLY_MOST_NAMES, what));
    }
}

static enum reader_result take_events(struct reading *reading, struct process *process)
{
    for (;;) {
        json_t *event = NULL;
        enum reader_result result = reader_next(&reading->reader, &event);
        inputs_show_progress(reading->inputs, reading->earlier_bytes + reading->reader.bytes_read);
        if (result != READER_EVENT) {
            return result;
        }
        bool taken = process_take(process, event);
        json_decref(event);
        if (!taken) {
            return READER_BAD;
        }
    }
}

/* Says what is wrong with the file, if anything is. Returns whether the report can go on. */
static bool judge(struct reading *reading, const struct process *process, enum reader_result result,
                  const char *file)
{
    const struct reader *reader = &reading->reader;
    if (result == READER_CUT) {
        warn(reading, json_sprintf("%s:%" PRIu64 ": the file is cut short; %s", file, reader->line,
                                   process->facts != NULL ? "it is read up to there"
                                                          : "it has no whole event"));
        return true;
    }
    if (result == READER_END && process->facts != NULL) {
        if (!json_is_true(json_object_get(process->facts, "ended"))) {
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
        cli_error(0, "%s:%" PRIu64 ": %s", file, reader->line, show(process->problem).text);
    } else {
        cli_error(0, "%s:%" PRIu64 ": %s: %s", file, reader->line,
                  process->facts != NULL ? "damaged trace" : "not a lull trace",
                  result == READER_END ? "it has no event" : show(reader->problem).text);
    }
    return false;
}

static bool read_file(struct reading *reading, const char *path)
{
    bool is_standard = strcmp(path, INPUTS_STANDARD) == 0;
    struct shown name = show(is_standard ? "standard input" : path);
    FILE *file = is_standard ? stdin : fopen(path, "rbe");
    if (file == NULL) {
        return cli_error(false, "cannot read %s: %s", name.text, strerror(errno));
    }
    struct stat status;
    bool has_size = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    reader_init(&reading->reader, file, has_size ? (uint64_t)status.st_size : UINT64_MAX);
    struct process process;
    process_init(&process, &reading->tally);
    enum reader_result result = take_events(reading, &process);
    bool good = judge(reading, &process, result, name.text);
    reading->earlier_bytes += reading->reader.bytes_read;
    json_t *facts = process_finish(&process);
    if (facts != NULL) {
        json_object_set_new(facts, "cut", json_boolean(result == READER_CUT));
        json_array_append_new(reading->processes, facts);
    }
    if (!is_standard) {
        (void)fclose(file);
    }
    return good;
}

/* The sum of the processes' objects under `key`, or null if none has one. */
static json_t *add_up(json_t *processes, const char *key)
{
    json_t *sum = json_object();
    size_t index = 0;
    json_t *process = NULL;
    json_array_foreach(processes, index, process) {
        const char *name = NULL;
        json_t *amount = NULL;
        json_object_foreach(json_object_get(process, key), name, amount) {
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
    size_t index = 0;
    json_t *process = NULL;
    json_array_foreach(processes, index, process) {
        for (size_t key = 0; key < sizeof keys / sizeof *keys; key++) {
            add_to(summary, keys[key], number_at(process, keys[key]));
        }
        bool has_pool = !json_is_null(value_at(process, "throttled_ns"));
        add_to(summary, "pool_duration_ns", has_pool ? number_at(process, "duration_ns") : 0);
    }
    json_object_set_new(summary, "cpu", add_up(processes, "cpu"));
    json_object_set_new(summary, "runnable", add_up(processes, "runnable"));
}

json_t *summary_read(struct inputs *inputs)
{
    struct reading *reading = memset(allocate(sizeof *reading), 0, sizeof *reading);
    reading->inputs = inputs;
    reading->processes = json_array();
    reading->warnings = json_array();
    tally_init(&reading->tally);
    bool good = true;
    for (size_t index = 0; index < inputs->count && good; index++) {
        good = read_file(reading, inputs->paths[index]);
    }
    inputs_hide_progress(inputs);
    if (good) {
        warn_of_overflow(reading, &reading->tally.kinds, "kinds of task");
        warn_of_overflow(reading, &reading->tally.calls, "calls with long waits");
    }
    if (good && json_array_size(reading->processes) == 0) {
        good = cli_error(false, "there is no event to report on");
    }
    json_t *summary =
        json_pack("{ss si sn so so}", "format", "lull-report", "version", SUMMARY_VERSION,
                  "findings", "warnings", reading->warnings, "processes", reading->processes);
    twins_merge(reading->processes);
    add_totals(summary, reading->processes);
    tally_finish(&reading->tally, summary);
    free(reading);
    if (!good) {
        json_decref(summary);
        return NULL;
    }
    json_object_set_new(summary, "findings", findings_list(summary));
    return summary;
}

struct shown summary_name_process(const json_t *process)
{
    json_t *name =
        json_is_null(value_at(process, "rank"))
            ? json_sprintf("%s %.0f", text_at(process, "program"), number_at(process, "pid"))
            : json_sprintf("%s rank %.0f", text_at(process, "program"), number_at(process, "rank"));
    struct shown shown = show(json_string_value(name));
    json_decref(name);
    return shown;
}

double summary_total(json_t *parts)
{
    double total = 0;
    const char *name = NULL;
    json_t *amount = NULL;
    json_object_foreach(parts, name, amount) {
        total += json_number_value(amount);
    }
    return total;
}
