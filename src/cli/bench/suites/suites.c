#include "suites/suites.h"

const struct suite SUITES[] = {
    {"pingpong", "one-way latency and CPU use, beside spin, yield and futex", suite_pingpong,
     .grid = "time", .grid_shows_cpu = true},
    {.name = "wait", "events between threads, against every fixed policy", suite_wait},
    {.name = "barrier", "the thread barrier, against those and its peers", suite_barrier},
    {.name = "job", "messages between ranks, against those; an idle job's neighbours", suite_job},
    {.name = "change", "all three, 200 ms after the regime has changed", suite_change},
    {.name = "quota", "all three, under a tight CPU quota", suite_quota},
    {.name = "poll", "lull_poll_until's lateness and CPU use", suite_poll},
    {.name = "clock", "the cost of reading each clock", suite_clock},
    {.name = "progress", "the cost of an idle pass; starting 256 ranks", suite_progress},
    {"latency", "one-way time of a message, by size", suite_latency, .grid = "time"},
    {"rate", "messages a second in windows of 64, from one pair and several", suite_rate,
     .grid = "rate"},
    {"bandwidth", "bytes a second in windows of 64, by size", suite_bandwidth, .grid = "bandwidth"},
    {.name = "adapters", "each adapter beside a bare loop, and at rest", suite_adapters},
    {"contend", "threads that share a queue; the progress thread", suite_contend, .grid = "time"},
    {.name = "safepoint", "stopping the world, beside Boehm GC", suite_safepoint},
    {.name = "trace", "what the event log costs a ping-pong, off and on", suite_trace},
    {.name = "pool", "background work beside an application, and on plain threads", suite_pool},
    {0},
};
