#include "pair.h"

#include <stdalign.h>
#include <stdlib.h>

static struct side {
    alignas(BENCH_LINE_BYTES) struct link link;
    lull_engine *engine;
} sides[2];

static bool has_all(void *link)
{
    return ((const struct link *)link)->missing == 0;
}

static void receive_in_lull(struct link *link)
{
    must_succeed(lull_progress_until(link->arg, has_all, link, LULL_FOREVER));
}

static void run(unsigned index)
{
    struct side *self = &sides[index];
    if (!party_option_is("drive", "spin")) {
        must_succeed(lull_engine_create(NULL, &self->engine));
        must_succeed(queue_add(&self->link, self->engine));
        self->link.receive = receive_in_lull;
        self->link.arg = self->engine;
    }
    link_serve(&self->link);
    lull_engine_destroy(self->engine);
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    if (party_count() != BENCH_COUNT(sides))
        party_die("it takes two parties");
    for (unsigned i = 0; i < BENCH_COUNT(sides); i++)
        sides[i].link = (struct link){.send = queue_send, .receive = queue_spin, .index = i};
    queues_open((struct link *const[]){&sides[0].link, &sides[1].link}, party_option("signals", 1));
    party_threads(run);
    queues_close();
    return EXIT_SUCCESS;
}
