/*
 * Two threads play ping-pong, each on a queue of its own: in a bare loop with `drive=spin`, and
 * otherwise through an engine. With `signals=0` the queues are made without the means to wake a
 * sleeper. pair.c has main(), and each library's file has the rest.
 */
#ifndef LULL_BENCH_ADAPTERS_PAIR_H
#define LULL_BENCH_ADAPTERS_PAIR_H

#include "common.h"

#include "harness/participant/channel.h"

/* Connects the two queues. Whatever comes for a link goes to link_take(). */
void queues_open(struct link *const links[2], bool can_signal);
void queues_close(void);

int queue_add(struct link *link, lull_engine *engine);

/* These two are a link's `send` and its bare `receive`. */
void queue_send(struct link *link, unsigned count);
void queue_spin(struct link *link);

#endif
