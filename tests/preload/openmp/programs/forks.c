/*
 * Usage: forks [COMMAND...]
 *
 * Runs teams in children that are forked before and after the parent's first team, and then
 * replaces itself with the command.
 */
#include "common.h"

#include <stdio.h>
#include <unistd.h>

static void *run_team(void *unused)
{
    int threads = 0;
    for (int round = 0; round < 2; round++) {
#pragma omp parallel reduction(+ : threads)
        threads++;
        await_sleeping_threads();
    }
    printf("%d visits\n", threads);
    return unused;
}

static void run_team_here(void)
{
    run_team(NULL);
}

/* In a child, libgomp hangs if the thread that forked had a team and starts another. */
static void run_team_on_new_thread(void)
{
    run_on_threads(1, run_team);
}

int main(int argc, char **argv)
{
    run_in_child(run_team_here);
    run_team_here();
    run_in_child(run_team_on_new_thread);
    run_team_here();
    puts("done");
    require(fflush(stdout) == 0, "writing");
    require(argc == 1 || execvp(argv[1], argv + 1) == 0, "exec");
    return 0;
}
