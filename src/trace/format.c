/* Writes each type of event as one JSON object. */
#include "trace/format.h"

#include "sys/nanoseconds.h"
#include "trace/output.h"
#include "trace/text.h"

#include <errno.h>
#include <unistd.h>

/* This is far more than the keys and numbers of any one event need. */
enum {
    FIXED_BYTES = 1024
};
_Static_assert((LULL_TRACE_KIND_BYTES + LULL_TRACE_NAME_BYTES) * LULL_TEXT_MAX_EXPANSION +
                       FIXED_BYTES <=
                   LULL_OUTPUT_EVENT_BYTES,
               "every event fits");

static pid_t process;

static inline char *put_key(char *at, const char *key)
{
    if (at[-1] != '{') {
        *at++ = ',';
    }
    return lull_put_literal(lull_put_literal(lull_put_literal(at, "\""), key), "\":");
}

static inline char *put_count(char *at, const char *key, uint64_t count)
{
    return lull_put_number(put_key(at, key), count);
}

static inline char *put_string(char *at, const char *key, const char *text)
{
    return lull_put_literal(lull_put_text(lull_put_literal(put_key(at, key), "\""), text), "\"");
}

static inline char *put_flag(char *at, const char *key, bool flag)
{
    return flag ? lull_put_literal(put_key(at, key), "true") : at;
}

static char *begin(const char *phase, const char *category, const char *name, pid_t thread)
{
    char *at = put_string(lull_put_literal(lull_output_begin(), "{"), "ph", phase);
    if (category != NULL) {
        at = put_string(at, "cat", category);
    }
    at = lull_put_signed(put_key(put_string(at, "name", name), "pid"), process);
    return lull_put_signed(put_key(at, "tid"), thread);
}

static char *put_time(char *at, uint64_t time)
{
    return lull_put_time(put_key(at, "ts"), time);
}

static char *open_arguments(char *at)
{
    return lull_put_literal(put_key(at, "args"), "{");
}

static char *begin_slice(const struct lull_trace_slot *slot, const char *category, const char *name,
                         uint64_t end)
{
    char *at = put_time(begin("X", category, name, slot->thread), slot->time);
    return open_arguments(lull_put_time(put_key(at, "dur"), lull_sub_time(end, slot->time)));
}

static void finish(char *at)
{
    lull_output_commit(lull_put_literal(at, "}}"));
}

static void format_task(const struct lull_trace_slot *slot)
{
    const struct lull_trace_task *task = &slot->task;
    const char *kind = slot->kind[0] != '\0' ? slot->kind : "task";
    char *at = begin_slice(slot, "task", slot->name[0] != '\0' ? slot->name : kind, task->end);
    at = put_string(at, "kind", kind);
    at = put_count(at, "cpu_ns", task->cpu_ns);
    at = put_count(at, "queued_ns", task->queued_ns);
    at = put_count(at, "queue_length", task->queue_length);
    at = put_count(at, "queue_weight", task->queue_weight);
    at = put_count(at, "weight", task->weight);
    at = lull_put_signed(put_key(at, "priority"), task->priority);
    at = lull_put_signed(put_key(at, "worker"), task->worker);
    if (task->paused_ns != 0) {
        at = put_count(at, "paused_ns", task->paused_ns);
    }
    if (task->has_memory) {
        at = put_count(at, "memory_bytes", task->memory);
    }
    finish(put_flag(at, "cancelled", task->cancelled));
}

static void format_stop(const struct lull_trace_slot *slot)
{
    const struct lull_trace_stop *stop = &slot->stop;
    char *at = stop->handshake ? begin_slice(slot, "handshake", "handshake", stop->end)
                               : begin_slice(slot, "stop", "stop the world", stop->end);
    at = put_count(at, "to_stop_ns", lull_sub_time(stop->stopped, stop->start));
    at = put_count(at, "stopped_ns", lull_sub_time(stop->resuming, stop->stopped));
    at = put_count(at, "to_resume_ns", lull_sub_time(stop->end, stop->resuming));
    at = put_count(at, "threads", stop->threads);
    at = put_count(at, "signals", stop->signals);
    if (stop->last_thread != 0) {
        at = lull_put_signed(put_key(at, "last_tid"), stop->last_thread);
    }
    if (slot->name[0] != '\0') {
        at = put_string(at, "last_name", slot->name);
    }
    finish(put_flag(at, "timed_out", stop->timed_out));
}

static void format_wait(const struct lull_trace_slot *slot)
{
    char *at = begin_slice(slot, "wait", slot->name, slot->span.end);
    at = put_count(at, "sleep_ns", slot->span.sleep_ns);
    finish(put_flag(at, "timed_out", slot->span.timed_out));
}

static void format_regime(const struct lull_trace_slot *slot)
{
    char *at = put_time(begin("i", "regime", slot->kind, slot->thread), slot->time);
    finish(put_string(open_arguments(put_string(at, "s", "t")), "reason", slot->name));
}

/* This uses a local `id2`, because a viewer would match a plain `id` across processes. */
static void format_throttle(const struct lull_trace_slot *slot)
{
    char *at = begin(slot->probe.is_end ? "e" : "b", "throttle", "throttled", process);
    at = lull_put_literal(put_key(put_time(at, slot->time), "id2"), "{\"local\":\"");
    finish(open_arguments(lull_put_literal(lull_put_number(at, slot->probe.id), "\"}")));
}

static void format_counters(const struct lull_trace_slot *slot)
{
    char *at = begin("C", slot->probe.is_end ? "counters,last" : "counters", slot->kind, process);
    at = lull_put_literal(put_key(put_time(at, slot->time), "id"), "\"");
    at = open_arguments(lull_put_literal(lull_put_number(at, slot->probe.id), "\""));
    const char *name = slot->name;
    for (unsigned index = 0; index < slot->probe.count; index++) {
        at = lull_put_text(lull_put_literal(at, index > 0 ? ",\"" : "\""), name);
        at = lull_put_number(lull_put_literal(at, "\":"), slot->probe.totals[index]);
        name += strlen(name) + 1;
    }
    finish(at);
}

/* Writes the process's name. It includes the rank, unless `job` is NULL. */
static void name_process(const struct lull_trace_slot *job)
{
    char program[LULL_TRACE_NAME_BYTES];
    lull_text_copy(program, sizeof program, program_invocation_short_name);
    char *at = open_arguments(begin("M", NULL, "process_name", process));
    at = lull_put_text(lull_put_literal(at, "\"name\":\""), program);
    if (job == NULL) {
        finish(lull_put_literal(at, "\""));
        return;
    }
    at = lull_put_literal(lull_put_signed(lull_put_literal(at, " rank "), job->job.rank), "\"");
    at = lull_put_signed(put_key(at, "rank"), job->job.rank);
    finish(lull_put_signed(put_key(at, "size"), job->job.size));
}

void lull_format_process(void)
{
    process = getpid();
    name_process(NULL);
}

void lull_format_thread(pid_t thread, const char *name)
{
    finish(put_string(open_arguments(begin("M", NULL, "thread_name", thread)), "name", name));
}

void lull_format_totals(const char *category, const char *name, uint64_t time,
                        const struct lull_trace_count *counts, size_t count)
{
    char *at = open_arguments(put_time(begin("C", category, name, process), time));
    for (size_t index = 0; index < count; index++) {
        at = put_count(at, counts[index].name, counts[index].total);
    }
    finish(at);
}

void lull_format_slot(const struct lull_trace_slot *slot)
{
    switch (slot->type) {
    case LULL_TRACE_EVENT_TASK:
        format_task(slot);
        break;
    case LULL_TRACE_EVENT_PAUSE:
        finish(begin_slice(slot, "pause", "paused", slot->span.end));
        break;
    case LULL_TRACE_EVENT_STOP:
        format_stop(slot);
        break;
    case LULL_TRACE_EVENT_WAIT:
        format_wait(slot);
        break;
    case LULL_TRACE_EVENT_REGIME:
        format_regime(slot);
        break;
    case LULL_TRACE_EVENT_THREAD:
        lull_format_thread(slot->thread, slot->name);
        break;
    case LULL_TRACE_EVENT_RANK:
        name_process(slot);
        break;
    case LULL_TRACE_EVENT_THROTTLE:
        format_throttle(slot);
        break;
    case LULL_TRACE_EVENT_COUNTERS:
        format_counters(slot);
        break;
    }
}
