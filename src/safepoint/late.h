/* Saying which threads missed a deadline. The caller has the turn. */
#ifndef LULL_SAFEPOINT_LATE_H
#define LULL_SAFEPOINT_LATE_H

#include "safepoint/world.h"

/* Notes those that are still asked, before they are released, and returns how many they are. */
unsigned lull_late_note(lull_world *world, lull_mutator *only);

/* Calls `on_late` for them and sets the sentence, after the release. Returns -ETIMEDOUT. */
int lull_late_report(lull_world *world, lull_mutator *only, unsigned count);

#endif
