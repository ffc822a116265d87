/* The table of built-in subjects. */
#include "subjects/registry.h"

#include "harness/participant/participant.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <stdlib.h>

static const struct {
    const char *name;
    void (*serve)(void);
} KINDS[] = {
    {"fixed-flags", serve_fixed_flags},
    {"fixed-rings", serve_fixed_rings},
    {"fixed-patterns", serve_fixed_patterns},
    {"fixed-barrier", serve_fixed_barrier},
    {"pthread-barrier", serve_pthread_barrier},
    {"events", serve_events},
    {"event-patterns", serve_event_patterns},
    {"word-patterns", serve_word_patterns},
    {"polling", serve_polling},
    {"stream", serve_stream},
    {"barrier", serve_barrier},
    {"lull-lock", serve_lull_lock},
    {"glibc-lock", serve_glibc_lock},
    {"spinlock", serve_spinlock},
    {"job-messages", serve_job_messages},
    {"job-passes", serve_job_passes},
    {"job-idle", serve_job_idle},
    {"job-collectives", serve_job_collectives},
    {"job-signals", serve_job_signals},
    {"job-copies", serve_job_copies},
    {"plain-copies", serve_plain_copies},
    {"job-accesses", serve_job_accesses},
    {"job-requests", serve_job_requests},
    {"futex-requests", serve_futex_requests},
    {"engine-passes", serve_engine_passes},
    {"engine-waiters", serve_engine_waiters},
    {"growth", serve_growth},
    {"clock", serve_clock},
    {"traced-events", serve_traced_events},
    {"traced-job-messages", serve_traced_job_messages},
    {"world-stops", serve_world_stops},
    {"mutator-loop", serve_mutator_loop},
    {"pool", serve_pool},
};

static uint64_t read_spin_and_yield_ns(void)
{
    return lull_counter_read(LULL_COUNTER_SPIN_NS) + lull_counter_read(LULL_COUNTER_YIELD_NS);
}

int subjects_serve(int argc, char **argv)
{
    participant_init(argc, argv);
    participant_track_counter("spun", read_spin_and_yield_ns);
    for (size_t i = 0; i < BENCH_COUNT(KINDS); i++) {
        if (participant_option_is("kind", KINDS[i].name)) {
            KINDS[i].serve();
            return EXIT_SUCCESS;
        }
    }
    participant_die("no such kind of subject");
}
