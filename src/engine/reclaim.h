/*
 * Releasing and freeing removed sources, and why that is safe while other threads make passes.
 *
 * A source's memory is reference counted, and lasts for as long as any thread's context lists it.
 * Its callbacks, which must not run after its `release`, are guarded by a hazard pointer:
 *
 *     a thread in a pass                      the thread that removes the source
 *     hazard = source                         disabled |= REMOVED; advance the generation
 *     light fence                             heavy fence
 *     unless disabled, run its callbacks      read every context's hazard pointer
 *     hazard = the next source, or NULL
 *     light fence
 *     if the generation has changed, release the retired sources
 *
 * So either the pass sees that the source is disabled, or the remover sees the hazard pointer. A
 * remover outside callbacks waits until no hazard pointer refers to the source. A remover inside a
 * callback must not wait, so it puts the source on the retired list. Every thread that it saw using
 * the source finds the new generation at the end of its pass, and the last of them releases it.
 *
 * The left column is in context.h. Checked by tests/models/spin/removal.pml and
 * tests/models/relacy/removal.c.
 */
#ifndef LULL_ENGINE_RECLAIM_H
#define LULL_ENGINE_RECLAIM_H

#include "engine/types.h"

/*
 * Releases a source, now or after its last use. The caller has disabled and unlinked it, advanced
 * the generation, and then made a heavy fence.
 */
void lull_reclaim_source(lull_source *source);

/* Releases the retired sources that no thread is using any more. */
void lull_reclaim_retired(lull_engine *engine);

/* Drops a reference, and frees the source if that was the last. The caller holds the mutex. */
void lull_reclaim_unref(lull_source *source);

#endif
