#include "made_up_budget.h"

#include "pool/budget.h"

atomic_uint budget_blocked;

static atomic_uint allowed;
static atomic_uint samples;

TEST_WRAP(struct lull_budget, lull_budget_decide,
          (struct lull_budget budget, const struct lull_budget_sample *sample))
{
    budget.allowed = atomic_load(&allowed);
    budget.rationed = budget.allowed < sample->limit;
    budget.unsettled = true;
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

void budget_impose(unsigned workers)
{
    budget_allow(workers);
    /* One may have read the old number, and the next is in force before the third begins. */
    budget_await_samples(3);
}
