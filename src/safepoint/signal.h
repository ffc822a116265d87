/* The signal that interrupts threads which do not poll. Several worlds may name the same one. */
#ifndef LULL_SAFEPOINT_SIGNAL_H
#define LULL_SAFEPOINT_SIGNAL_H

#include "safepoint/world.h"

/* Installs the handler for one more world. Returns a negative errno with a sentence. */
int lull_signal_install(int number);

/* After the last world, puts the earlier handler back if that is safe. */
void lull_signal_uninstall(int number);

/* Says that one of lull's signals may arrive at any time to come, so the handler must stay. */
void lull_signal_keep(int number);

void lull_signal_after_fork(void);

/* Returns false if the kernel refuses. Async-signal-safe, and it keeps errno, as does the next. */
bool lull_signal_send(const lull_world *world, pid_t thread);

/* Has the calling thread take what has been sent to it, unless it blocks that. */
void lull_signal_take(void);

#endif
