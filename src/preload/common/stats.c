#include "preload/common/stats.h"

#include "preload/common/launcher.h"
#include "preload/common/shared_memory.h"
#include "sys/futex.h"
#include "sys/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A new run id is some bits of the time, followed by the creator's pid. */
enum {
    PID_BITS = 22,
    TIME_BITS = 27
};

bool lull_stats_may_own(uint64_t run)
{
    return run % (1U << PID_BITS) == (uint64_t)getpid();
}

uint64_t lull_stats_run_id(bool *is_new)
{
    uint64_t run = lull_setting_value(LULL_SETTING_STATS_RUN);
    *is_new = run == 0 && !lull_launcher_job(&run);
    if (*is_new) {
        run =
            (lull_read_clock(CLOCK_MONOTONIC) % (1U << TIME_BITS)) << PID_BITS | (uint64_t)getpid();
    }
    return (run - 1) % LULL_MAX_STATS_RUN + 1;
}

struct lull_stats *lull_stats_attach(uint64_t run)
{
    return lull_shared_memory_attach(lull_hash_text("stats 2") ^ run, sizeof(struct lull_stats));
}

bool lull_stats_add_line(struct lull_stats *stats, enum lull_stats_kind kind, const char *text)
{
    uint64_t hash = lull_hash_text(text) | 1;
    for (size_t index = 0; index < LULL_STATS_LINES; index++) {
        struct lull_stats_line *line = &stats->lines[index];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&line->hash, &found, hash)) {
            line->kind = kind;
            (void)snprintf(line->text, sizeof line->text, "%s", text);
            atomic_store(&line->is_written, true);
        }
        if (found == 0 || found == hash) {
            return atomic_fetch_add(&line->count, 1) == 0;
        }
    }
    atomic_fetch_add(&stats->unlisted, 1);
    return true;
}

void lull_stats_retain(struct lull_stats *stats)
{
    atomic_fetch_add(&stats->references, 1);
}

void lull_stats_release(struct lull_stats *stats)
{
    if (atomic_fetch_sub(&stats->references, 1) == 1) {
        lull_stats_print(stats);
    }
}

static void write_lines(FILE *out, const struct lull_stats *stats)
{
    static const char *const verbs[] = {[LULL_STATS_ACTIVE] = "used it",
                                        [LULL_STATS_INACTIVE] = "ran without it",
                                        [LULL_STATS_ADVICE] = "had"};
    for (size_t index = 0; index < LULL_STATS_LINES; index++) {
        const struct lull_stats_line *line = &stats->lines[index];
        if (atomic_load(&line->is_written)) {
            fprintf(out, "lull:   %u %s%s %s\n", atomic_load(&line->count), verbs[line->kind],
                    line->kind == LULL_STATS_ADVICE ? "" : ":", line->text);
        }
    }
    unsigned unlisted = atomic_load(&stats->unlisted);
    if (unlisted != 0) {
        fprintf(out, "lull:   %u more are not listed\n", unlisted);
    }
}

/* Times are printed as integers, because the program's locale would change a decimal point. */
static uint64_t milliseconds(const struct lull_stats *stats, unsigned counter)
{
    return (lull_counters_total(&stats->counters, counter) + LULL_MS / 2) / LULL_MS;
}

static void write_times(FILE *out, const struct lull_stats *stats)
{
    fprintf(out, "lull:   CPU time given back: %" PRIu64 " ms in %" PRIu64 " sleeps\n",
            milliseconds(stats, LULL_COUNTER_SLEEP_NS),
            lull_counters_total(&stats->counters, LULL_COUNTER_SLEEPS));
    fprintf(out, "lull:   time in yields to other threads: %" PRIu64 " ms in %" PRIu64 " yields\n",
            milliseconds(stats, LULL_COUNTER_YIELD_NS),
            lull_counters_total(&stats->counters, LULL_COUNTER_YIELDS));
    fprintf(out, "lull:   CPU time still used by waiting: %" PRIu64 " ms\n",
            milliseconds(stats, LULL_COUNTER_WAITING_CPU_NS));
    fprintf(out, "lull:   time lost to wake-ups: about %" PRIu64 " ms\n",
            milliseconds(stats, LULL_COUNTER_LATE_NS));
}

static void write_summary(FILE *out, const struct lull_stats *stats)
{
    struct utsname host = {0};
    uname(&host);
    unsigned active = atomic_load(&stats->active_processes);
    unsigned all = atomic_load(&stats->processes);
    if (all == 0) {
        fprintf(out,
                "lull: on %s, no process used lull's waiting: none had MPI, OpenMP or OpenBLAS as "
                "a shared library\n",
                host.nodename);
        return;
    }
    fprintf(out, "lull: on %s, %u of %u processes used lull's waiting\n", host.nodename, active,
            all);
    write_lines(out, stats);
    if (active != 0) {
        write_times(out, stats);
    }
}

void lull_stats_print(struct lull_stats *stats)
{
    char text[LULL_STATS_TEXT_BYTES * (LULL_STATS_LINES + 4)] = "";
    FILE *out = atomic_exchange(&stats->is_printed, true) ? NULL : fmemopen(text, sizeof text, "w");
    if (out != NULL) {
        write_summary(out, stats);
        (void)fclose(out);
        /* A single write keeps the summaries of different hosts from interleaving. */
        bool is_written = dprintf(STDERR_FILENO, "%s", text) > 0;
        /* If the program has closed its standard error, this lets the reporter try again. */
        atomic_store(&stats->is_printed, is_written);
    }
}
