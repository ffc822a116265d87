#include "pool/record.h"

#include "clock/clock.h"
#include "pool/pool.h"
#include "trace/text.h"

#include <stdlib.h>

struct lull_task_record {
    struct lull_trace_task event;
    uint64_t start_cpu_ns;
    uint64_t inner_cpu_ns; /* of the tasks that have run inside it */
    char kind[LULL_TRACE_KIND_BYTES];
    char name[LULL_TRACE_NAME_BYTES];
};

struct lull_task_record *lull_record_create(const lull_task_options *options)
{
    struct lull_task_record *record = malloc(sizeof *record);
    if (record != NULL) {
        record->event = (struct lull_trace_task){.kind = record->kind, .name = record->name};
        record->inner_cpu_ns = 0;
        lull_text_copy(record->kind, sizeof record->kind, options->kind);
        lull_text_copy(record->name, sizeof record->name, options->name);
    }
    return record;
}

void lull_record_leave_queue(lull_task *task)
{
    lull_pool *pool = task->pool;
    struct lull_trace_task *event = &task->record->event;
    lull_intake_collect(pool);
    event->queue_length = pool->queue.count;
    event->queue_weight = pool->queue.weight;
    event->weight = task->entry.weight;
    event->worker = task->worker != NULL ? (int)task->worker->number : -1;
    event->priority = task->priority;
}

void lull_record_start(lull_task *task)
{
    struct lull_task_record *record = task->record;
    record->event.start = lull_now();
    record->event.queued_ns = record->event.start - task->entry.queued_at;
    record->start_cpu_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/* That of the innermost task on this thread's stack. */
static struct lull_task_record *current_record(void)
{
    const struct lull_pool_frame *frame = lull_pool_frame;
    return frame != NULL && frame->task != NULL ? frame->task->record : NULL;
}

void lull_record_finish(lull_task *task, bool has_run)
{
    struct lull_task_record *record = task->record;
    if (has_run) {
        uint64_t cpu_ns = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) - record->start_cpu_ns;
        record->event.end = lull_now();
        record->event.cpu_ns = cpu_ns - record->inner_cpu_ns;
        record->event.cancelled = lull_task_must_return(task);
        lull_trace_task(&record->event);
        if (current_record() != NULL) {
            current_record()->inner_cpu_ns += cpu_ns;
        }
    }
    free(record);
}

void lull_record_pause(uint64_t start)
{
    uint64_t end = lull_now();
    lull_trace_pause(start, end);
    if (current_record() != NULL) {
        current_record()->event.paused_ns += end - start;
    }
}

void lull_task_report_memory(lull_task *task, uint64_t bytes)
{
    if (lull_task_runs_here(task) && task->record != NULL) {
        task->record->event.memory = lull_max(task->record->event.memory, bytes);
        task->record->event.has_memory = true;
    }
}

static void read_counters(const struct lull_trace_probe *probe, void *arg)
{
    lull_pool *pool = arg;
    struct lull_trace_count counts[LULL_POOL_COUNTERS];
    lull_pool_lock(pool);
    lull_intake_collect(pool);
    for (lull_pool_counter counter = 0; (unsigned)counter < LULL_POOL_COUNTERS; counter++) {
        counts[counter] = (struct lull_trace_count){lull_pool_counter_name(counter),
                                                    lull_pool_count(pool, counter)};
    }
    lull_pool_unlock(pool);
    lull_trace_counters(probe, counts, LULL_POOL_COUNTERS);
}

void lull_record_pool(lull_pool *pool)
{
    pool->probe = (struct lull_trace_probe){.part = "pool", .read = read_counters, .arg = pool};
    lull_trace_probe_add(&pool->probe);
}
