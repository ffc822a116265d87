/*
 * The thread barrier: a combining tree (sync/tree.h) whose root the waiters poll.
 *
 * One party may destroy the barrier while the others are still returning from the last phase. So
 * each party's last access in a call is to its own `state`, and lull_barrier_destroy() waits for
 * the parties that are inside a call. It cannot wait for a party that has arrived and is between
 * calls. It gives that party a reference to the memory instead, which the party's next call drops.
 *
 * Checked by tests/models/spin/barrier.pml and tests/models/relacy/barrier.c.
 */
#include <lull/barrier.h>

#include "init/init.h"
#include "sync/tree.h"
#include "sys/memory.h"
#include "wait/arrivals.h"
#include "wait/idle.h"
#include "wait/poll.h"

#include <sched.h>
#include <unistd.h>

enum party_state {
    IDLE,    /* it has completed the last phase that it arrived at */
    IN_CALL, /* it has arrived, and is inside a call */
    ARRIVED, /* it has arrived, and is between calls */
    ORPHANED /* as ARRIVED, but the barrier has been destroyed */
};

struct party {
    LULL_OWN_LINE _Atomic(enum party_state) state;
    unsigned home;  /* see wait/arrivals.h */
    uint64_t phase; /* the last phase that it arrived at */
    lull_barrier *barrier;
};

struct lull_barrier {
    struct lull_tree tree;
    struct party *parties;
    struct lull_cpu_arrivals *rows;
    unsigned row_mask;
    LULL_OWN_LINE struct lull_eventcount eventcount;
    atomic_uint references; /* one until lull_barrier_destroy() ends, and one for each orphan */
};

LULL_ASSERT_APART(struct lull_barrier, row_mask, eventcount);

int lull_barrier_create(unsigned parties, lull_barrier **out)
{
    if (parties == 0 || parties > LULL_MAX_PARTIES || out == NULL) {
        return lull_set_error(-EINVAL, "a barrier needs `out` and 1 to %u parties, and got %u",
                              LULL_MAX_PARTIES, parties);
    }
    int result = lull_init();
    if (result < 0) {
        return result;
    }
    unsigned rows = 1;
    for (long cpus = sysconf(_SC_NPROCESSORS_CONF); rows < cpus;) {
        rows *= 2;
    }
    lull_barrier *barrier = lull_allocate_lines(
        sizeof *barrier + parties * sizeof(struct party) + rows * sizeof(struct lull_cpu_arrivals) +
        lull_tree_size(parties, LULL_TREE_FAN_IN) * sizeof(struct lull_tree_node));
    if (barrier == NULL) {
        return lull_fail_memory();
    }
    barrier->parties = (struct party *)(barrier + 1);
    barrier->rows = (struct lull_cpu_arrivals *)(barrier->parties + parties);
    barrier->row_mask = rows - 1;
    barrier->tree = lull_tree_at((struct lull_tree_node *)(barrier->rows + rows), parties);
    atomic_init(&barrier->references, 1);
    for (unsigned party = 0; party < parties; party++) {
        barrier->parties[party].barrier = barrier;
    }
    *out = barrier;
    return 0;
}

static void drop_reference(lull_barrier *barrier)
{
    if (atomic_fetch_sub(&barrier->references, 1) == 1) {
        free(barrier);
    }
}

static int fail_bad_party(const lull_barrier *barrier, unsigned party)
{
    return lull_set_error(-EINVAL, "there is no party %u: the barrier's are 0 to %u", party,
                          barrier->tree.parties - 1);
}

static bool has_arrived(const struct party *self)
{
    return atomic_load_explicit(&self->state, memory_order_relaxed) != IDLE;
}

/* Marks the party as inside a call, and arrives. Returns whether that completed the phase. */
static bool arrive(lull_barrier *barrier, struct party *self)
{
    /* The arrival publishes this, so whoever sees the phase complete also sees IN_CALL. */
    atomic_store_explicit(&self->state, IN_CALL, memory_order_relaxed);
    self->phase++;
    bool last = lull_tree_arrive(&barrier->tree, (unsigned)(self - barrier->parties), self->phase);
    if (last) {
        lull_eventcount_notify(&barrier->eventcount);
    }
    lull_arrivals_arrive(barrier->rows, &self->home, (unsigned)sched_getcpu() & barrier->row_mask,
                         self->phase);
    return last;
}

/*
 * Marks a party that arrived earlier as inside a call. Returns true if the barrier was destroyed in
 * between. The phase is then complete, and the memory may have been freed.
 */
static bool resume_or_release(lull_barrier *barrier, struct party *self)
{
    if (atomic_exchange(&self->state, IN_CALL) != ORPHANED) {
        return false;
    }
    drop_reference(barrier);
    return true;
}

static void leave(struct party *self, bool completed)
{
    /* Pairs with try_detach_party(), so that the call's accesses come before the free. */
    atomic_store_explicit(&self->state, completed ? IDLE : ARRIVED, memory_order_release);
}

static bool phase_is_complete(void *arg)
{
    const struct party *self = arg;
    return lull_tree_is_complete(&self->barrier->tree, self->phase);
}

static enum lull_peer locate_stragglers(void *arg, int cpu)
{
    const struct party *self = arg;
    return lull_arrivals_locate(&self->barrier->rows[(unsigned)cpu & self->barrier->row_mask],
                                self->phase);
}

int lull_barrier_arrive(lull_barrier *barrier, unsigned party)
{
    if (party >= barrier->tree.parties) {
        return fail_bad_party(barrier, party);
    }
    struct party *self = &barrier->parties[party];
    if (has_arrived(self)) {
        return lull_set_error(-EALREADY, "party %u has arrived, and has not completed that phase",
                              party);
    }
    arrive(barrier, self);
    leave(self, false);
    return 0;
}

int lull_barrier_test(lull_barrier *barrier, unsigned party)
{
    if (party >= barrier->tree.parties) {
        return fail_bad_party(barrier, party);
    }
    struct party *self = &barrier->parties[party];
    if (!has_arrived(self)) {
        return lull_set_error(-EINVAL, "party %u has not arrived, so it has nothing to test",
                              party);
    }
    if (resume_or_release(barrier, self)) {
        return 1;
    }
    bool completed = phase_is_complete(self);
    leave(self, completed);
    return completed;
}

int lull_barrier_wait(lull_barrier *barrier, unsigned party, uint64_t deadline)
{
    if (party >= barrier->tree.parties) {
        return fail_bad_party(barrier, party);
    }
    struct party *self = &barrier->parties[party];
    if (lull_would_deadlock(deadline)) {
        if (has_arrived(self)) {
            return lull_barrier_test(barrier, party) == 1 ? 0 : lull_fail_in_callback();
        }
        if (!lull_tree_is_last(&barrier->tree, party, self->phase + 1)) {
            return lull_fail_in_callback();
        }
    }
    bool last = false;
    if (!has_arrived(self)) {
        last = arrive(barrier, self);
    } else if (resume_or_release(barrier, self)) {
        return 0;
    }
    struct lull_wait wait;
    lull_wait_begin(&wait, (struct lull_wait_options){.deadline = deadline,
                                                      .site = (uintptr_t)barrier,
                                                      .eventcount = &barrier->eventcount,
                                                      .locate = locate_stragglers,
                                                      .locate_arg = self});
    int result = last ? 0 : lull_wait_loop(&wait, phase_is_complete, self);
    leave(self, result == 0);
    return result;
}

/*
 * Returns false while the party is inside a call. Otherwise the destroyer is finished with it: the
 * party is idle, or its phase can never complete, or it now holds a reference of its own.
 */
static bool try_detach_party(void *arg)
{
    struct party *other = arg;
    lull_barrier *barrier = other->barrier;
    enum party_state state = ARRIVED;
    /* The reference is taken first, because an orphaned party may drop it at once. */
    atomic_fetch_add(&barrier->references, 1);
    if (atomic_compare_exchange_strong(&other->state, &state, ORPHANED)) {
        if (!phase_is_complete(other)) {
            atomic_fetch_sub(&barrier->references, 1);
        }
        return true;
    }
    atomic_fetch_sub(&barrier->references, 1);
    return state == IDLE;
}

void lull_barrier_destroy(lull_barrier *barrier)
{
    if (barrier == NULL) {
        return;
    }
    for (unsigned party = 0; party < barrier->tree.parties; party++) {
        lull_poll_forever(try_detach_party, &barrier->parties[party]);
    }
    drop_reference(barrier);
}
