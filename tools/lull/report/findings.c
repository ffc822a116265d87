#include "report/findings.h"

#include "report/process.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* A time below this is start-up noise, however large its share. */
#define NOTABLE_NS 1e7

#define NOTABLE_THROTTLING 0.05
#define NOTABLE_SHARE 0.2
#define NOTABLE_STOPPED_SHARE 0.1
#define DOMINANT_SHARE 0.6
#define OUTLIER_FACTOR 10
#define LONG_QUEUE_NS 1e8
#define SLOW_STOP_NS 1e5
#define MIN_STOPS 3

/* The limit on findings of one type, so that a job of a thousand ranks does not repeat itself. */
enum {
    MAX_SIMILAR = 3
};

static void __attribute__((format(printf, 2, 3)))
add_finding(json_t *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(findings, json_vsprintf(format, arguments));
    va_end(arguments);
}

static void find_incomplete_data(json_t *findings, const json_t *summary)
{
    double dropped = number_at(summary, "dropped");
    if (dropped > 0) {
        add_finding(
            findings,
            "%s %s dropped, so counts and totals are too low; free some disk space or raise "
            "LULL_TRACE_BUFFER",
            format_count(dropped).text, dropped == 1 ? "event was" : "events were");
    }
    double first_end = INFINITY;
    double last_start = 0;
    EACH_ELEMENT(process, value_at(summary, "processes")) {
        double start = 1000 * number_at(process, "unix_time_us");
        first_end = fmin(first_end, start + number_at(process, "duration_ns"));
        last_start = fmax(last_start, start);
    }
    if (last_start - first_end > 1e9) {
        add_finding(findings,
                    "one process started %s after another had ended, so these may be several runs",
                    format_time(last_start - first_end).text);
    }
}

static void find_contention(json_t *findings, const json_t *summary)
{
    double cpu = sum_values(value_at(summary, "cpu"));
    double running =
        number_at(summary, "cpu.application_ns") + number_at(summary, "cpu.waiting_ns");
    double queued = number_at(summary, "runnable.application_ns");
    double workers = share(number_at(summary, "cpu.workers_ns"), cpu);
    if (queued >= NOTABLE_NS && share(queued, queued + running) >= NOTABLE_SHARE) {
        add_finding(findings,
                    "application threads had no CPU for %s of the time that they could have run",
                    format_percent(share(queued, queued + running)).text);
        if (workers >= NOTABLE_SHARE) {
            add_finding(findings, "workers used %s of the CPU time", format_percent(workers).text);
        }
    }
    double throttled =
        share(number_at(summary, "throttled_ns"), number_at(summary, "pool_duration_ns"));
    if (throttled >= NOTABLE_THROTTLING) {
        add_finding(findings, "workers were throttled %s of the time",
                    format_percent(throttled).text);
    }
    double waiting = number_at(summary, "cpu.waiting_ns");
    if (waiting >= NOTABLE_NS && share(waiting, cpu) >= NOTABLE_SHARE) {
        add_finding(findings, "waiting used %s of the CPU time",
                    format_percent(share(waiting, cpu)).text);
    }
}

static bool find_late_thread(json_t *findings, const json_t *process, bool is_one_of_several)
{
    const json_t *thread = json_array_get(value_at(process, "late_threads"), 0);
    double stops = number_at(thread, "stops");
    double mean = share(number_at(thread, "to_stop_ns"), stops);
    /*
     * Some thread is always the last to stop. It is notable only if it is usually the same one, and
     * slow.
     */
    if (stops < MIN_STOPS || 2 * stops <= number_at(process, "stops") || mean < SLOW_STOP_NS) {
        return false;
    }
    const char *name = text_at(thread, "name");
    add_finding(findings, "thread %s delayed %s of %s stops, by %s on average (thread id %.0f%s%s)",
                *name != '\0' ? escape(name).text : "without a name", format_count(stops).text,
                format_count(number_at(process, "stops")).text, format_time(mean).text,
                number_at(thread, "tid"), is_one_of_several ? " in " : "",
                is_one_of_several ? process_title(process).text : "");
    return true;
}

static void find_in_stops(json_t *findings, const json_t *summary)
{
    if (number_at(summary, "stops.timed_out") > 0) {
        add_finding(findings, "%s of %s stops timed out",
                    format_count(number_at(summary, "stops.timed_out")).text,
                    format_count(number_at(summary, "stops.count")).text);
    }
    const json_t *processes = value_at(summary, "processes");
    double duration = 0;
    unsigned reported = 0;
    EACH_ELEMENT(process, processes) {
        duration += number_at(process, "stops") > 0 ? number_at(process, "duration_ns") : 0;
        reported += reported < MAX_SIMILAR &&
                    find_late_thread(findings, process, json_array_size(processes) > 1);
    }
    double stopping = number_at(summary, "stops.to_stop_ns.total");
    double all = stopping + number_at(summary, "stops.stopped_ns.total") +
                 number_at(summary, "stops.to_resume_ns.total");
    if (all >= NOTABLE_NS && share(all, duration) >= NOTABLE_STOPPED_SHARE) {
        add_finding(
            findings,
            "stops of the world took %s of the time, and %s of that was waiting for threads "
            "to stop",
            format_percent(share(all, duration)).text, format_percent(share(stopping, all)).text);
    }
}

/*
 * Outliers are judged by CPU time, because a pause or a preemption can give any task a long wall
 * time.
 */
static bool find_outlier(json_t *findings, const json_t *kind)
{
    double max_cpu = number_at(kind, "cpu_ns.max");
    double others = share(number_at(kind, "cpu_ns.total") - max_cpu, number_at(kind, "count") - 1);
    if (max_cpu < NOTABLE_NS || share(max_cpu, others) < OUTLIER_FACTOR) {
        return false;
    }
    add_finding(findings,
                "task \"%s\" used %s of CPU time, %s times the mean of the other \"%s\" tasks",
                escape(text_at(kind, "dearest")).text, format_time(max_cpu).text,
                format_count(max_cpu / others).text, escape(text_at(kind, "kind")).text);
    return true;
}

static bool find_queueing(json_t *findings, const json_t *kind)
{
    double queued = number_at(kind, "queued_ns.mean");
    if (queued < LONG_QUEUE_NS || queued < OUTLIER_FACTOR * number_at(kind, "wall_ns.mean")) {
        return false;
    }
    add_finding(findings,
                "\"%s\" tasks were queued for %s on average, to run for %s; the queue reached %s",
                escape(text_at(kind, "kind")).text, format_time(queued).text,
                format_time(number_at(kind, "wall_ns.mean")).text,
                format_count(number_at(kind, "longest_queue")).text);
    return true;
}

static void find_in_tasks(json_t *findings, const json_t *summary)
{
    const json_t *kinds = value_at(summary, "tasks");
    double total = 0;
    EACH_ELEMENT(kind, kinds) {
        total += number_at(kind, "cpu_ns.total");
    }
    const json_t *first = json_array_get(kinds, 0);
    double top_share = share(number_at(first, "cpu_ns.total"), total);
    if (json_array_size(kinds) > 1 && total >= NOTABLE_NS && top_share >= DOMINANT_SHARE) {
        add_finding(findings, "\"%s\" tasks used %s of all tasks' CPU time",
                    escape(text_at(first, "kind")).text, format_percent(top_share).text);
    }
    unsigned outliers = 0;
    unsigned queues = 0;
    EACH_ELEMENT(kind, kinds) {
        outliers += outliers < MAX_SIMILAR && find_outlier(findings, kind);
        queues += queues < MAX_SIMILAR && find_queueing(findings, kind);
    }
}

static void find_in_regimes(json_t *findings, const json_t *summary)
{
    EACH_ELEMENT(regime, value_at(summary, "regimes")) {
        if (strcmp(text_at(regime, "reason"), "tight quota") == 0) {
            add_finding(findings, "the CPU quota was tight, so waits gave up spinning");
            return;
        }
    }
}

json_t *findings_list(const json_t *summary)
{
    json_t *findings = json_array();
    find_incomplete_data(findings, summary);
    find_contention(findings, summary);
    find_in_stops(findings, summary);
    find_in_tasks(findings, summary);
    find_in_regimes(findings, summary);
    return findings;
}
