/* The thread that writes the event log. It is here because it sleeps. */
#ifndef LULL_TRACE_WRITER_H
#define LULL_TRACE_WRITER_H

/* Starts it, if LULL_TRACE asks for it and it has not run. Returns 0, or -errno with a sentence. */
int lull_trace_start(void);

#endif
