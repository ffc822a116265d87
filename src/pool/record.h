/* What a pool tells the event log. */
#ifndef LULL_POOL_RECORD_H
#define LULL_POOL_RECORD_H

#include <lull/pool.h>

/* For free() or lull_record_finish(). NULL if there is no memory: the task then runs untraced. */
struct lull_task_record *lull_record_create(const lull_task_options *options);

/* These three are for a task that has a record, and only the first has the pool's lock. */
void lull_record_leave_queue(lull_task *task);
void lull_record_start(lull_task *task);
void lull_record_finish(lull_task *task, bool has_run);

/* By a worker that has paused for the budget. */
void lull_record_pause(uint64_t start);

/* From then on the log reads the pool's counters. Without the lock. */
void lull_record_pool(lull_pool *pool);

#endif
