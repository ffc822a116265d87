/* What stands out in a summary, in plain words. docs/trace.md lists the thresholds. */
#include "report/summary.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* Less than this is the noise of starting up, whatever share it is. */
#define NOTABLE_NS 1e7

#define NOTABLE_THROTTLING 0.05
#define NOTABLE_SHARE 0.2
#define NOTABLE_STOPPED_SHARE 0.1
#define DOMINANT_SHARE 0.6
#define OUTLIER_FACTOR 10
#define LONG_QUEUE_NS 1e8
#define SLOW_STOP_NS 1e5
#define LEAST_STOPS 3

/* Of one sort, so that a job of a thousand ranks does not repeat itself. */
enum {
    MOST_ALIKE = 3
};

static void __attribute__((format(printf, 2, 3))) say(json_t *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(findings, json_vsprintf(format, arguments));
    va_end(arguments);
}

static void find_gaps(json_t *findings, const json_t *summary)
{
    double dropped = number_at(summary, "dropped");
    if (dropped > 0) {
        say(findings,
            "%s %s dropped, so counts and totals are too low; free some disk space or raise "
            "LULL_TRACE_BUFFER",
            say_count(dropped).text, dropped == 1 ? "event was" : "events were");
    }
    double first_end = INFINITY;
    double last_start = 0;
    size_t index = 0;
    const json_t *process = NULL;
    json_array_foreach(value_at(summary, "processes"), index, process) {
        double start = 1000 * number_at(process, "unix_time_us");
        first_end = fmin(first_end, start + number_at(process, "duration_ns"));
        last_start = fmax(last_start, start);
    }
    if (last_start - first_end > 1e9) {
        say(findings,
            "one process started %s after another had ended, so these may be several runs",
            say_time(last_start - first_end).text);
    }
}

static void find_contention(json_t *findings, const json_t *summary)
{
    double cpu = summary_total(value_at(summary, "cpu"));
    double running =
        number_at(summary, "cpu.application_ns") + number_at(summary, "cpu.waiting_ns");
    double queued = number_at(summary, "runnable.application_ns");
    double workers = share(number_at(summary, "cpu.workers_ns"), cpu);
    if (queued >= NOTABLE_NS && share(queued, queued + running) >= NOTABLE_SHARE) {
        say(findings, "application threads had no CPU for %s of the time that they could have run",
            say_percent(share(queued, queued + running)).text);
        if (workers >= NOTABLE_SHARE) {
            say(findings, "workers used %s of the CPU time", say_percent(workers).text);
        }
    }
    double throttled =
        share(number_at(summary, "throttled_ns"), number_at(summary, "pool_duration_ns"));
    if (throttled >= NOTABLE_THROTTLING) {
        say(findings, "workers were throttled %s of the time", say_percent(throttled).text);
    }
    double waiting = number_at(summary, "cpu.waiting_ns");
    if (waiting >= NOTABLE_NS && share(waiting, cpu) >= NOTABLE_SHARE) {
        say(findings, "waiting used %s of the CPU time", say_percent(share(waiting, cpu)).text);
    }
}

static bool find_late_thread(json_t *findings, const json_t *process, bool is_one_of_several)
{
    const json_t *thread = json_array_get(value_at(process, "late_threads"), 0);
    double stops = number_at(thread, "stops");
    double mean = share(number_at(thread, "to_stop_ns"), stops);
    /* Some thread is always the last, so it must be the same one, and slow. */
    if (stops < LEAST_STOPS || 2 * stops <= number_at(process, "stops") || mean < SLOW_STOP_NS) {
        return false;
    }
    const char *name = text_at(thread, "name");
    say(findings, "thread %s delayed %s of %s stops, by %s on average (thread id %.0f%s%s)",
        *name != '\0' ? show(name).text : "without a name", say_count(stops).text,
        say_count(number_at(process, "stops")).text, say_time(mean).text, number_at(thread, "tid"),
        is_one_of_several ? " in " : "",
        is_one_of_several ? summary_name_process(process).text : "");
    return true;
}

static void find_in_stops(json_t *findings, const json_t *summary)
{
    if (number_at(summary, "stops.timed_out") > 0) {
        say(findings, "%s of %s stops timed out",
            say_count(number_at(summary, "stops.timed_out")).text,
            say_count(number_at(summary, "stops.count")).text);
    }
    const json_t *processes = value_at(summary, "processes");
    double duration = 0;
    unsigned said = 0;
    size_t index = 0;
    const json_t *process = NULL;
    json_array_foreach(processes, index, process) {
        duration += number_at(process, "stops") > 0 ? number_at(process, "duration_ns") : 0;
        said += said < MOST_ALIKE &&
                find_late_thread(findings, process, json_array_size(processes) > 1);
    }
    double stopping = number_at(summary, "stops.to_stop_ns.total");
    double all = stopping + number_at(summary, "stops.stopped_ns.total") +
                 number_at(summary, "stops.to_resume_ns.total");
    if (all >= NOTABLE_NS && share(all, duration) >= NOTABLE_STOPPED_SHARE) {
        say(findings,
            "stops of the world took %s of the time, and %s of that was waiting for threads "
            "to stop",
            say_percent(share(all, duration)).text, say_percent(share(stopping, all)).text);
    }
}

/* By CPU time, since a pause or a lost time slice makes any task slow. */
static bool find_outlier(json_t *findings, const json_t *kind)
{
    double dearest = number_at(kind, "cpu_ns.max");
    double others = share(number_at(kind, "cpu_ns.total") - dearest, number_at(kind, "count") - 1);
    if (dearest < NOTABLE_NS || share(dearest, others) < OUTLIER_FACTOR) {
        return false;
    }
    say(findings, "task \"%s\" used %s of CPU time, %s times the mean of the other \"%s\" tasks",
        show(text_at(kind, "dearest")).text, say_time(dearest).text,
        say_count(dearest / others).text, show(text_at(kind, "kind")).text);
    return true;
}

static bool find_queueing(json_t *findings, const json_t *kind)
{
    double queued = number_at(kind, "queued_ns.mean");
    if (queued < LONG_QUEUE_NS || queued < OUTLIER_FACTOR * number_at(kind, "wall_ns.mean")) {
        return false;
    }
    say(findings, "\"%s\" tasks were queued for %s on average, to run for %s; the queue reached %s",
        show(text_at(kind, "kind")).text, say_time(queued).text,
        say_time(number_at(kind, "wall_ns.mean")).text,
        say_count(number_at(kind, "longest_queue")).text);
    return true;
}

static void find_in_tasks(json_t *findings, const json_t *summary)
{
    const json_t *kinds = value_at(summary, "tasks");
    double total = 0;
    size_t index = 0;
    const json_t *kind = NULL;
    json_array_foreach(kinds, index, kind) {
        total += number_at(kind, "cpu_ns.total");
    }
    const json_t *first = json_array_get(kinds, 0);
    double lead = share(number_at(first, "cpu_ns.total"), total);
    if (json_array_size(kinds) > 1 && total >= NOTABLE_NS && lead >= DOMINANT_SHARE) {
        say(findings, "\"%s\" tasks used %s of all tasks' CPU time",
            show(text_at(first, "kind")).text, say_percent(lead).text);
    }
    unsigned outliers = 0;
    unsigned queues = 0;
    json_array_foreach(kinds, index, kind) {
        outliers += outliers < MOST_ALIKE && find_outlier(findings, kind);
        queues += queues < MOST_ALIKE && find_queueing(findings, kind);
    }
}

static void find_in_regimes(json_t *findings, const json_t *summary)
{
    size_t index = 0;
    const json_t *regime = NULL;
    json_array_foreach(value_at(summary, "regimes"), index, regime) {
        if (strcmp(text_at(regime, "reason"), "tight quota") == 0) {
            say(findings, "the CPU quota was tight, so waits gave up spinning");
            return;
        }
    }
}

json_t *findings_list(const json_t *summary)
{
    json_t *findings = json_array();
    find_gaps(findings, summary);
    find_contention(findings, summary);
    find_in_stops(findings, summary);
    find_in_tasks(findings, summary);
    find_in_regimes(findings, summary);
    return findings;
}
