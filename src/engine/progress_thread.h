/* The progress thread, which makes progress on an engine while the application does not. */
#ifndef LULL_ENGINE_PROGRESS_THREAD_H
#define LULL_ENGINE_PROGRESS_THREAD_H

#include <lull/engine.h>

/* Does what lull_progress_thread_stop() does, but may be called in another engine's callback. */
int lull_progress_thread_join(lull_engine *engine);

#endif
