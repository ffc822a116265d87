/*
 * A ping-pong between two threads, each with a queue of its own. With `drive=spin` they poll it in
 * a bare loop, and otherwise they wait in a lull engine. With `signals=0` the queues are created
 * without the means to wake a sleeping thread.
 *
 * pair.c has main(), and each library's file defines the functions below.
 */
#ifndef LULL_BENCH_PEERS_ADAPTERS_PAIR_H
#define LULL_BENCH_PEERS_ADAPTERS_PAIR_H

#include "harness/participant/channel.h"

#include <lull/engine.h>

/*
 * Opens and connects the two queues. Each passes its messages to channel_deliver() on its channel.
 */
void queues_open(struct channel *const channels[2], bool can_signal);
void queues_close(void);

/* Adds the channel's queue to an engine, through the library's adapter. */
int queue_add(struct channel *channel, lull_engine *engine);

/* The channel's `send` operation, and its `receive` operation for the bare loop. */
void queue_send(struct channel *channel, unsigned count);
void queue_spin(struct channel *channel);

#endif
