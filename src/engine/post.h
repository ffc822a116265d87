/* What the rest of the engine needs from its queue of posted calls. */
#ifndef LULL_ENGINE_POST_H
#define LULL_ENGINE_POST_H

#include <lull/engine.h>

/* The `pending` and `poll` of the built-in source that runs the calls. `arg` is the engine. */
bool lull_posts_pending(void *arg);
int lull_posts_poll(lull_source *source, void *arg);

#endif
