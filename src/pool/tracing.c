/* Collects the trace event of each task. See tracing.h. */
#include "pool/tracing.h"

#include "clock/clock.h"
#include "pool/callback.h"
#include "pool/submit_queue.h"
#include "trace/text.h"

#include <stdlib.h>

struct lull_task_trace {
    struct lull_trace_task event;
    uint64_t start_cpu_ns;
    uint64_t inner_cpu_ns; /* CPU time of the tasks that ran nested inside this one */
    char kind[LULL_TRACE_KIND_BYTES];
    char name[LULL_TRACE_NAME_BYTES];
};

struct lull_task_trace *lull_task_trace_create(const lull_task_options *options)
{
    struct lull_task_trace *trace = malloc(sizeof *trace);
    if (trace != NULL) {
        trace->event = (struct lull_trace_task){.kind = trace->kind, .name = trace->name};
        trace->inner_cpu_ns = 0;
        lull_text_copy(trace->kind, sizeof trace->kind, options->kind);
        lull_text_copy(trace->name, sizeof trace->name, options->name);
    }
    return trace;
}

void lull_task_trace_dequeue(lull_task *task)
{
    lull_pool *pool = task->pool;
    struct lull_trace_task *event = &task->trace->event;
    lull_submit_queue_transfer(pool);
    event->queue_length = pool->queue.count;
    event->queue_weight = pool->queue.weight;
    event->weight = task->entry.weight;
    event->worker = task->worker != NULL ? (int)task->worker->number : -1;
    event->priority = task->base_priority;
}

void lull_task_trace_start(lull_task *task)
{
    struct lull_task_trace *trace = task->trace;
    trace->event.start = lull_now();
    trace->event.queued_ns = trace->event.start - task->entry.queued_at;
    trace->start_cpu_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* Returns the trace of the innermost task on this thread's stack, or NULL. */
static struct lull_task_trace *current_trace(void)
{
    return lull_pool_thread.task != NULL ? lull_pool_thread.task->trace : NULL;
}

void lull_task_trace_finish(lull_task *task, bool has_run)
{
    struct lull_task_trace *trace = task->trace;
    if (has_run) {
        uint64_t cpu_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - trace->start_cpu_ns;
        trace->event.end = lull_now();
        trace->event.cpu_ns = cpu_ns - trace->inner_cpu_ns;
        trace->event.cancelled = lull_task_must_return(task);
        lull_trace_task(&trace->event);
        if (current_trace() != NULL) {
            current_trace()->inner_cpu_ns += cpu_ns;
        }
    }
    free(trace);
}

void lull_task_trace_pause(uint64_t start)
{
    uint64_t end = lull_now();
    lull_trace_pause(start, end);
    if (current_trace() != NULL) {
        current_trace()->event.paused_ns += end - start;
    }
}

void lull_task_report_memory(lull_task *task, uint64_t bytes)
{
    if (lull_task_runs_here(task) && task->trace != NULL) {
        task->trace->event.memory = lull_max(task->trace->event.memory, bytes);
        task->trace->event.has_memory = true;
    }
}
