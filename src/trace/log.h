/* The life of the event log, for the thread that writes it (wait/scribe.c). */
#ifndef LULL_TRACE_LOG_H
#define LULL_TRACE_LOG_H

#include <stdbool.h>
#include <stdint.h>

#define LULL_LOG_THREAD_NAME "lull-trace"

/* Makes the queue, and the file in `folder`. Returns 0 or -errno. */
int lull_log_open(char *folder);

/* Starts to take events, once there is a thread to write them. */
void lull_log_admit(void);

/* The first call of the thread that makes the next two. */
void lull_log_adopt(void);

/* Writes what is queued, and returns when to call again; or 0 if no other thread is left. */
uint64_t lull_log_write(void);

void lull_log_close(void);

/* Takes no more events, and writes nothing: in the child of a fork, or if no thread came. */
void lull_log_abandon(void);

#endif
