configure_file(lull.map.in lull.map @ONLY)

lull_add_library(lull
  DESCRIPTION "Adaptive waiting and a progress engine"
  MAP ${CMAKE_CURRENT_BINARY_DIR}/lull.map
  HEADERS barrier.h base.h clock.h counters.h engine.h lull.h mutex.h pool.h safepoint.h wait.h
  LINK Threads::Threads
  SOURCES
    sys/affinity.c sys/cgroup.c sys/cpu.c sys/error.c sys/file.c sys/futex.c sys/membarrier.c
    sys/options.c sys/scheduler.c sys/settings.c sys/version.c
    sys/code.c sys/exit.c sys/frame.c sys/fork.c sys/spawn.c sys/stack.c

    clock/clock.c clock/rate.c

    trace/counters.c trace/events.c trace/format.c trace/output.c trace/probes.c
    trace/ring.c trace/text.c trace/usage.c trace/writer.c

    wait/callback.c wait/eventcount.c wait/foreign_load.c wait/history.c wait/idle.c
    wait/mode.c wait/nonblocking.c wait/occupancy.c wait/policy.c wait/poll.c wait/quota.c
    wait/contention.c wait/owner.c wait/sleep.c wait/sleep_hook.c wait/tracing.c wait/wait.c
    wait/wake_cost.c

    init/init.c

    sync/barrier.c sync/cond.c sync/event.c sync/mutex.c sync/notifier.c sync/waiter.c sync/word.c

    safepoint/acknowledge.c safepoint/attach.c safepoint/block.c safepoint/compose.c
    safepoint/counters.c safepoint/entries.c safepoint/exported.c safepoint/fork.c
    safepoint/mutator.c safepoint/request.c safepoint/signal.c safepoint/sleep.c
    safepoint/stall.c safepoint/stop.c safepoint/synchronize.c safepoint/timeout.c
    safepoint/transition.c safepoint/visit.c safepoint/wait_queue.c safepoint/world.c

    pool/budget.c pool/callback.c pool/controller.c pool/counters.c pool/dispatch.c pool/drain.c
    pool/handle.c pool/lock.c pool/options.c pool/pool.c pool/queue.c pool/sampler.c pool/submit.c
    pool/submit_queue.c pool/supervisor.c pool/task.c pool/throttle.c pool/tracing.c pool/worker.c
    pool/cooldown.c pool/wait.c

    engine/arm.c engine/context.c engine/deferral.c engine/sleep.c engine/descriptor.c engine/engine.c engine/external_loop.c
    engine/handle.c engine/heap.c engine/leader.c engine/pass.c engine/post.c
    engine/progress_thread.c engine/reclaim.c engine/saved_error.c engine/source.c
    engine/source_lock.c engine/standby.c engine/timer.c engine/until.c)

# Link-time optimisation sees neither what these files' assembly defines nor what it calls.
set_source_files_properties(safepoint/entries.c sys/frame.c PROPERTIES COMPILE_OPTIONS -fno-lto)

# Threads that have used an engine call into the library when they exit, so dlclose must leave it,
# and any plug-in that has a copy of its own.
target_link_options(lull PRIVATE LINKER:-z,nodelete)
target_link_options(lull-static INTERFACE LINKER:-z,nodelete)
