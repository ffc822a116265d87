#include "preload/common/activation.h"

#include "init/init.h"
#include "preload/common/shared_memory.h"
#include "preload/common/stats.h"
#include "sys/fork.h"
#include "sys/settings.h"
#include "trace/trace.h"
#include "wait/occupancy.h"

#include <errno.h>
#include <pthread.h>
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

static atomic_uint active_libraries;
static struct lull_stats *stats;
static pid_t retaining_pid; /* a forked child inherits the exit handler, but not the reference */

static bool wants_stats(void)
{
    return lull_setting_value(LULL_SETTING_MPI_STATS) != 0;
}

static bool is_required(void)
{
    return lull_setting_value(LULL_SETTING_MPI_REQUIRE) != 0;
}

void lull_preload_warn(const char *cause, const char *detail, const char *outcome)
{
    bool is_fatal = is_required();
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

static void attach_stats(void)
{
    bool is_new = false;
    stats = lull_stats_attach(lull_stats_run_id(&is_new));
    if (stats == NULL) {
        if (wants_stats()) {
            lull_preload_warn("no shared memory for the statistics", strerror(errno),
                              "the program continues");
        }
        return;
    }
    atomic_fetch_add(&stats->processes, 1);
    if (wants_stats() && !atomic_load(&stats->has_reporter) && atexit(release_stats) == 0) {
        retaining_pid = getpid();
        lull_stats_retain(stats);
    }
}

/* Adds a line to the statistics. Returns whether it is new in this run on this host. */
static bool record(enum lull_stats_kind kind, const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach_stats);
    return stats == NULL || lull_stats_add_line(stats, kind, text);
}

static bool record_fall_back(const char *cause, const char *detail)
{
    char text[LULL_STATS_TEXT_BYTES];
    (void)snprintf(text, sizeof text, "%s: %s", cause, detail);
    return record(LULL_STATS_INACTIVE, text);
}

static void read_probe(const struct lull_trace_probe *probe, void *arg)
{
    (void)arg;
    struct lull_trace_count count = {"libraries", LULL_GET(&active_libraries)};
    lull_trace_counters(probe, &count, 1);
}

/* These counters tell `lull report` which of a process's two traces is the preload's. */
static void mark_trace(void)
{
    static struct lull_trace_probe probe = {.part = "preload", .read = read_probe};
    /* lull_fork_count plus one, because a forked child starts with no probes. */
    static atomic_uint marked_in;
    if (lull_tracing() && atomic_exchange(&marked_in, lull_fork_count + 1) != lull_fork_count + 1) {
        lull_trace_probe_add(&probe);
    }
}

bool lull_preload_may_activate(enum lull_runtime runtime, const char *library)
{
    if (lull_init() < 0) {
        lull_preload_fall_back("bad setting", lull_last_error());
        return false;
    }
    mark_trace();
    bool is_chosen = (lull_setting_value(LULL_SETTING_RUNTIMES) >> runtime & 1) != 0;
    if (!is_chosen) {
        lull_preload_leave_alone(library, "LULL_RUNTIMES");
    }
    return is_chosen;
}

static void activate_process(void)
{
    struct host *host = lull_shared_memory_attach(lull_hash_text("host 1"), sizeof *host);
    if (host != NULL) {
        host->eventcount.shared = true;
        lull_host_eventcount = &host->eventcount;
        lull_occupancy_share(&host->occupancy);
    }
    if (stats != NULL && wants_stats()) {
        atomic_fetch_add(&stats->active_processes, 1);
        lull_counters_mirror(&stats->counters);
        lull_preload_measures = true;
    }
}

void lull_preload_activate(const char *library)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (wants_stats()) {
        record(LULL_STATS_ACTIVE, library);
    }
    atomic_fetch_add(&active_libraries, 1);
    pthread_once(&once, activate_process);
}

void lull_preload_leave_alone(const char *library, const char *variable)
{
    char detail[LULL_STATS_TEXT_BYTES / 4];
    (void)snprintf(detail, sizeof detail, "left alone because of %s", variable);
    if (wants_stats()) {
        record_fall_back(library, detail);
    }
}

void lull_preload_fall_back_quietly(const char *cause, const char *detail)
{
    if (wants_stats() || is_required()) {
        lull_preload_fall_back(cause, detail);
    }
}

void lull_preload_fall_back(const char *cause, const char *detail)
{
    if ((record_fall_back(cause, detail) && !wants_stats()) || is_required()) {
        lull_preload_warn(cause, detail, "the program runs without lull");
    }
}

void lull_preload_advise(const char *text)
{
    record(LULL_STATS_ADVICE, text);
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
