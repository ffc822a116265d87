/*
 * This is linked into the collector example and hides one thread's roots from it. The example must
 * detect the damage.
 */
#include "support/support.h"

#include <lull/safepoint.h>

struct filter {
    lull_visit_fn visit;
    void *arg;
    bool has_hidden;
};

static void show_all_but_one(const lull_mutator_view *view, void *arg)
{
    struct filter *filter = arg;
    if (filter->has_hidden) {
        filter->visit(view, filter->arg);
    }
    filter->has_hidden = true;
}

TEST_WRAP(int, lull_world_visit, (lull_world * world, lull_visit_fn visit, void *arg))
{
    return TEST_REAL(lull_world_visit)(world, show_all_but_one,
                                       &(struct filter){visit, arg, false});
}
