#include "preload/mpi/thread.h"

enum {
    /* A flush that has nothing to wait for makes no more polls than this. */
    POLLS_OF_AN_EMPTY_FLUSH = 2
};

LULL_THREAD_LOCAL struct lull_mpi_thread lull_mpi_self;
_Atomic(enum lull_baseline) lull_mpi_baseline;

static void begin_wait(struct lull_mpi_thread *self)
{
    /* The progress thread is lull's own, so it stands in for no wait of the library's. */
    bool is_own = self->own_eventcount != NULL;
    self->is_waiting = true;
    lull_wait_begin(&self->wait,
                    (struct lull_wait_options){
                        .deadline = LULL_FOREVER,
                        .place = (uintptr_t)self->call_site,
                        .eventcount = is_own ? self->own_eventcount : lull_host_eventcount,
                        .name = self->name,
                        .baseline = is_own ? LULL_BASELINE_NONE : LULL_GET(&lull_mpi_baseline),
                        .is_measured = lull_preload_measures,
                        .is_opaque = true});
}

bool lull_mpi_idle_slowly(unsigned uncertain_polls)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (self->idle_polls == 0) {
        /* The call, or the work that the library has just done, may have sent something. */
        lull_mpi_notify();
        lull_mpi_end_wait();
    }
    self->idle_polls += self->idle_polls <= POLLS_OF_AN_EMPTY_FLUSH;
    if (self->call == LULL_MPI_OUTSIDE) {
        return false;
    }
    if (self->call == LULL_MPI_NONBLOCKING ||
        (self->call == LULL_MPI_FLUSHING && self->idle_polls <= POLLS_OF_AN_EMPTY_FLUSH)) {
        lull_mpi_take_turns();
        return false;
    }
    if (self->idle_polls > uncertain_polls) {
        begin_wait(self);
        lull_wait_idle(&self->wait);
    }
    return true;
}

void lull_mpi_stand_by(void)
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
