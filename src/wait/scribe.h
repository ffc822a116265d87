/* The thread that writes the event log. It is here because it sleeps. */
#ifndef LULL_WAIT_SCRIBE_H
#define LULL_WAIT_SCRIBE_H

/* Starts it, if LULL_TRACE asks for it and it has not run. Returns 0, or -errno with a sentence. */
int lull_scribe_start(void);

#endif
