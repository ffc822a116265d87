/* Linked into the collector example, it hides one thread's roots, which the example must notice. */
#include "support/support.h"

#include <lull/safepoint.h>

struct blind {
    lull_visit_fn visit;
    void *arg;
    bool has_hidden;
};

static void show_all_but_one(const lull_mutator_view *view, void *arg)
{
    struct blind *blind = arg;
    if (blind->has_hidden) {
        blind->visit(view, blind->arg);
    }
    blind->has_hidden = true;
}

TEST_WRAP(int, lull_world_visit, (lull_world * world, lull_visit_fn visit, void *arg))
{
    return TEST_REAL(lull_world_visit)(world, show_all_but_one, &(struct blind){visit, arg, false});
}
