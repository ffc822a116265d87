/*
 * The public functions that capture their caller's registers. Each is a stub that saves them in a
 * frame and passes it to the function whose name ends in _at. See sys/frame.h.
 */
#include "safepoint/stop.h"
#include "safepoint/transition.h"
#include "safepoint/visit.h"

LULL_CAPTURING_VOID(lull_safepoint_slow, (lull_mutator * self), lull_safepoint_slow_at, self)

LULL_CAPTURING_VOID(lull_native_enter, (lull_mutator * self), lull_native_enter_at, self)

LULL_CAPTURING(void *, lull_native_call, (lull_mutator * self, void *(*run)(void *arg), void *arg),
               lull_native_call_at, self, run, arg)

LULL_CAPTURING_VOID(lull_no_interrupt_leave, (lull_mutator * self), lull_no_interrupt_leave_at,
                    self)

LULL_CAPTURING(int, lull_world_stop, (lull_world * world, uint64_t deadline), lull_world_stop_at,
               world, deadline)

LULL_CAPTURING(int, lull_world_visit, (lull_world * world, lull_visit_fn visit, void *arg),
               lull_world_visit_at, world, visit, arg)

LULL_CAPTURING(int, lull_mutator_handshake,
               (lull_mutator * mutator, lull_visit_fn visit, void *arg, uint64_t deadline),
               lull_mutator_handshake_at, mutator, visit, arg, deadline)

LULL_CAPTURING(int, lull_mutator_suspend, (lull_mutator * mutator, uint64_t deadline),
               lull_mutator_suspend_at, mutator, deadline)
