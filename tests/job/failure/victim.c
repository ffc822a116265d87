/* Launches, kills and reaps the ranks of a failure test, and checks whom the survivors blame. */
#include "job/failure/victim.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

pid_t ranks[MAX_RANKS];
int victim;
unsigned round_number;

void check_blamed(int result, int error, const char *word)
{
    char name[32];
    int rank = -1;
    (void)snprintf(name, sizeof name, "rank %d ", victim);
    if (result != error || strstr(lull_last_error(), name) == NULL) {
        (void)fprintf(stderr, "round %u, victim %d: %d, %s\n", round_number, victim, result,
                      lull_last_error());
    }
    CHECK(result == error && strstr(lull_last_error(), name) != NULL);
    CHECK_ERROR(lull_job_status(job, &rank), error, word);
    CHECK(rank == victim);
}

void check_dead(int result)
{
    check_blamed(result, -ECONNRESET, "");
}

int wait_for_ever(void)
{
    return lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER);
}

void start(int count, void (*run)(int rank))
{
    launch_prepare();
    for (int rank = 0; rank < count; rank++) {
        ranks[rank] = launch_rank(rank, count, run);
    }
    test_await(&shared_counters[READY], (unsigned)count);
}

int reap(int count)
{
    int status = 0;
    for (int rank = 0; rank < count; rank++) {
        if (rank != victim) {
            test_reap(ranks[rank]);
        }
    }
    CHECK(waitpid(ranks[victim], &status, 0) == ranks[victim]);
    return status;
}

void kill_and_reap(int count)
{
    CHECK(kill(ranks[victim], SIGKILL) == 0);
    int status = reap(count);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}
