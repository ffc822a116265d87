#include "preload/common/activation.h"

#include "preload/common/shared_memory.h"
#include "preload/common/stats.h"
#include "sys/settings.h"
#include "wait/occupancy.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The status with which `lull exec` itself exits when lull cannot be used. */
    STATUS_REQUIRE_FAILED = 125
};

/*
 * The state that all of a user's jobs on a host share. It is not per job, because ranks of
 * different jobs share CPUs and may connect to each other.
 */
struct host {
    LULL_OWN_LINE struct lull_eventcount eventcount;
    struct lull_occupancy occupancy;
};

static LULL_OWN_LINE struct lull_eventcount own_eventcount;
struct lull_eventcount *lull_host_eventcount = &own_eventcount;
bool lull_preload_measures;

static struct lull_stats *stats;
static pid_t retaining_pid; /* a forked child inherits the exit handler, but not the reference */

static bool wants_stats(void)
{
    return lull_setting_value(LULL_SETTING_MPI_STATS) != 0;
}

void lull_preload_warn(const char *cause, const char *detail, const char *outcome)
{
    bool is_fatal = lull_setting_value(LULL_SETTING_MPI_REQUIRE) != 0;
    /* A single write keeps the lines of different ranks from interleaving. */
    dprintf(STDERR_FILENO, "lull: %s: %s; %s\n", cause, detail,
            is_fatal ? "stopping, as required" : outcome);
    if (is_fatal) {
        exit(STATUS_REQUIRE_FAILED);
    }
}

static void release_stats(void)
{
    if (getpid() == retaining_pid) {
        lull_stats_release(stats);
    }
}

/*
 * Adds this process to the statistics of its run. Returns whether it is the first process of the
 * run on this host with this outcome.
 */
static bool record_outcome(bool is_active, const char *text)
{
    bool is_new = false;
    stats = lull_stats_attach(lull_stats_run_id(&is_new));
    if (stats == NULL && wants_stats()) {
        lull_preload_warn("no shared memory for the statistics", strerror(errno),
                          "the program continues");
    }
    if (stats == NULL) {
        return true;
    }
    if (wants_stats() && !atomic_load(&stats->has_reporter) && atexit(release_stats) == 0) {
        retaining_pid = getpid();
        lull_stats_retain(stats);
    }
    return lull_stats_add_process(stats, is_active, text);
}

void lull_preload_activate(const char *runtime)
{
    struct host *host = lull_shared_memory_attach(lull_hash_text("host 1"), sizeof *host);
    if (host != NULL) {
        host->eventcount.shared = true;
        lull_host_eventcount = &host->eventcount;
        lull_occupancy_share(&host->occupancy);
    }
    if (wants_stats()) {
        record_outcome(true, runtime);
    }
    if (stats != NULL) {
        lull_counters_mirror(&stats->counters);
        lull_preload_measures = true;
    }
}

void lull_preload_fall_back(const char *cause, const char *detail)
{
    char text[LULL_STATS_TEXT_BYTES];
    (void)snprintf(text, sizeof text, "%s: %s", cause, detail);
    bool is_first = record_outcome(false, text);
    if ((is_first && !wants_stats()) || lull_setting_value(LULL_SETTING_MPI_REQUIRE) != 0) {
        lull_preload_warn(cause, detail, "the program runs without lull");
    }
}

void lull_preload_before_abort(void)
{
    if (stats != NULL && wants_stats() && atomic_load(&stats->outermost) == 0) {
        lull_stats_print(stats);
    }
}

/*
 * The program that `lull exec` started prints the summary itself when it exits normally. The
 * reporter process can print only after that exit, by when the shell has shown its next prompt.
 */
__attribute__((destructor)) static void print_at_exit(void)
{
    uint64_t run = lull_setting_value(LULL_SETTING_STATS_RUN);
    struct lull_stats *own = lull_stats_may_own(run) ? lull_stats_attach(run) : NULL;
    if (own != NULL && atomic_load(&own->outermost) == getpid()) {
        lull_stats_print(own);
    }
}
