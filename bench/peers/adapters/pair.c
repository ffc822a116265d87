/* The main program of the adapters' ping-pong, which is the same for every library. */
#include "pair.h"

#include "subjects/check.h"

#include <stdalign.h>
#include <stdlib.h>

static struct side {
    alignas(BENCH_CACHE_LINE_BYTES) struct channel channel;
    lull_engine *engine;
} sides[2];

static bool has_all_messages(void *channel)
{
    return ((const struct channel *)channel)->missing == 0;
}

static void receive_in_lull(struct channel *channel)
{
    must_succeed(lull_progress_until(channel->arg, has_all_messages, channel, LULL_FOREVER));
}

static void run(unsigned index)
{
    struct side *self = &sides[index];
    if (!participant_option_is("drive", "spin")) {
        must_succeed(lull_engine_create(NULL, &self->engine));
        must_succeed(queue_add(&self->channel, self->engine));
        self->channel.receive = receive_in_lull;
        self->channel.arg = self->engine;
    }
    channel_serve(&self->channel);
    lull_engine_destroy(self->engine);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    if (participant_count() != BENCH_COUNT(sides))
        participant_die("this subject needs two participants");
    for (unsigned i = 0; i < BENCH_COUNT(sides); i++)
        sides[i].channel = (struct channel){.send = queue_send, .receive = queue_spin, .index = i};
    queues_open((struct channel *const[]){&sides[0].channel, &sides[1].channel},
                participant_option("signals", 1));
    participant_run_threads(run);
    queues_close();
    return EXIT_SUCCESS;
}
