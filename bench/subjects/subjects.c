#include "subjects/subjects.h"

#include "harness/participant/participant.h"

#include <lull/lull.h>

#include <stdlib.h>

static const struct {
    const char *name;
    void (*serve)(void);
} KINDS[] = {
    {"fixed-flags", serve_fixed_flags},
    {"fixed-barrier", serve_fixed_barrier},
    {"pthread-barrier", serve_pthread_barrier},
    {"events", serve_events},
    {"polling", serve_polling},
    {"stream", serve_stream},
    {"barrier", serve_barrier},
    {"job-messages", serve_job_messages},
    {"job-passes", serve_job_passes},
    {"job-at-rest", serve_job_at_rest},
    {"job-collectives", serve_job_collectives},
    {"job-copies", serve_job_copies},
    {"plain-copies", serve_plain_copies},
    {"job-accesses", serve_job_accesses},
    {"job-requests", serve_job_requests},
    {"futex-requests", serve_futex_requests},
    {"engine-passes", serve_engine_passes},
    {"clock", serve_clock},
    {"traced-events", serve_traced_events},
    {"traced-job-messages", serve_traced_job_messages},
    {"world-stops", serve_world_stops},
    {"mutator-loop", serve_mutator_loop},
    {"pool", serve_pool},
};

void subjects_check(int result)
{
    if (result < 0)
        party_die("%s", lull_last_error());
}

static uint64_t time_spent_busy(void)
{
    return lull_counter_read(LULL_COUNTER_SPIN_NS) + lull_counter_read(LULL_COUNTER_YIELD_NS);
}

int subjects_serve(int argc, char **argv)
{
    party_init(argc, argv);
    party_gauge("spun", time_spent_busy);
    for (size_t i = 0; i < BENCH_COUNT(KINDS); i++) {
        if (party_option_is("kind", KINDS[i].name)) {
            KINDS[i].serve();
            return EXIT_SUCCESS;
        }
    }
    party_die("no such kind of subject");
}
