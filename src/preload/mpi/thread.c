#include "preload/mpi/thread.h"

#include "preload/mpi/hook_switch.h"

enum {
    /*
     * A flush with nothing to wait for polls at most this often. After that it counts as blocking.
     */
    POLLS_OF_AN_EMPTY_FLUSH = 2
};

LULL_THREAD_LOCAL struct lull_mpi_thread lull_mpi_self;
_Atomic(enum lull_baseline) lull_mpi_baseline;
atomic_bool lull_mpi_polls_yield;

void lull_mpi_check_yield(void)
{
    if (LULL_GET(&lull_mpi_baseline) != LULL_BASELINE_NONE) {
        lull_poller_check(&lull_mpi_self.poller, !LULL_GET(&lull_mpi_polls_yield));
    }
    if (lull_mpi_self.call == LULL_MPI_OUTSIDE && !LULL_GET(&lull_mpi_hooks_are_off)) {
        lull_mpi_switch_hooks(false);
    }
}

struct lull_wait_options lull_mpi_wait_options(void)
{
    const struct lull_mpi_thread *self = &lull_mpi_self;
    /* The progress thread would not exist without lull, so its wait has no baseline. */
    bool is_progress_thread = self->own_eventcount != NULL;
    return (struct lull_wait_options){
        .deadline = LULL_FOREVER,
        .site = (uintptr_t)self->call_site,
        .eventcount = is_progress_thread ? self->own_eventcount : lull_host_eventcount,
        .name = self->name,
        .baseline = is_progress_thread ? LULL_BASELINE_NONE : LULL_GET(&lull_mpi_baseline),
        .is_measured = lull_preload_measures,
        .is_opaque = true};
}

static void begin_wait(struct lull_mpi_thread *self)
{
    self->is_waiting = true;
    lull_wait_begin(&self->wait, lull_mpi_wait_options());
}

bool lull_mpi_idle_slow_path(unsigned partial_polls)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    bool may_block =
        self->call == LULL_MPI_BLOCKING ||
        (self->call == LULL_MPI_FLUSHING && self->idle_polls >= POLLS_OF_AN_EMPTY_FLUSH);
    /*
     * This is the first empty poll to get here since the call began, or since the library did work.
     * lull_mpi_skip_first_poll() has already counted one poll of a call that usually polls once.
     */
    if (self->idle_polls <= (lull_mpi_polls_once(self->call) ? 1 : 0)) {
        /* The call, or the work that the library has just done, may have sent something. */
        lull_mpi_notify();
        lull_mpi_end_wait();
    }
    self->idle_polls += self->idle_polls <= POLLS_OF_AN_EMPTY_FLUSH;
    if (may_block && self->idle_polls > partial_polls) {
        self->call = LULL_MPI_BLOCKING;
        begin_wait(self);
        lull_wait_idle(&self->wait);
    } else if (!may_block && self->call != LULL_MPI_OUTSIDE) {
        lull_mpi_maybe_yield();
    }
    return may_block;
}

void lull_mpi_sleep_without_polling(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (self->idle_polls == 0 || !self->is_waiting) {
        lull_mpi_end_wait();
        self->idle_polls = 1;
        begin_wait(self);
    }
    lull_wait_stop_spinning(&self->wait);
    lull_wait_idle(&self->wait);
}
