/* What the log's own files need of the code that queues events. */
#ifndef LULL_TRACE_EVENTS_H
#define LULL_TRACE_EVENTS_H

/* In the child of a fork, where the calling thread has a new id. */
void lull_events_forget_thread(void);

#endif
