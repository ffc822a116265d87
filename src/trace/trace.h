/*
 * All that other parts need in order to add to the trace. lull_init() starts the trace if
 * LULL_TRACE is set, so an object that is created after that call is either traced for its whole
 * life or not at all.
 */
#ifndef LULL_TRACE_TRACE_H
#define LULL_TRACE_TRACE_H

#include "trace/events.h"
#include "trace/probes.h"
#include "trace/usage.h"
#include "trace/writer.h"

#endif
