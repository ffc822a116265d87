/* Replaces lull_budget_decide(). See fake_budget.h. */
#include "fake_budget.h"

#include "pool/budget.h"

atomic_uint budget_blocked;

static atomic_uint allowed;
static atomic_uint samples;

TEST_WRAP(struct lull_budget, lull_budget_decide,
          (struct lull_budget budget, const struct lull_budget_sample *sample))
{
    budget.allowed = atomic_load(&allowed);
    budget.throttled = budget.allowed < sample->limit;
    budget.is_changing = true;
    atomic_store(&budget_blocked, sample->blocked);
    atomic_fetch_add(&samples, 1);
    return budget;
}

void budget_allow(unsigned workers)
{
    atomic_store(&allowed, workers);
}

void budget_await_samples(unsigned count)
{
    test_await(&samples, atomic_load(&samples) + count);
}

void budget_allow_and_wait(unsigned workers)
{
    budget_allow(workers);
    /*
     * The first sample may have read the old number. The second reads the new one, and has been
     * applied by the time that the third begins.
     */
    budget_await_samples(3);
}
