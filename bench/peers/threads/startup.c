/*
 * Times a process that uses no runtime that lull knows. This program runs under `lull exec`, and
 * starts `true` alternately with its own environment and with LD_PRELOAD removed from it.
 */
#include "harness/participant/participant.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t time_process(char **environment)
{
    char *argv[] = {(char[]){"/bin/true"}, NULL};
    uint64_t start = bench_now();
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, argv[0], NULL, NULL, argv, environment) != 0 ||
        waitpid(child, &status, 0) != child || status != 0)
        participant_die("cannot run %s", argv[0]);
    return bench_now() - start;
}

static void run_trial(struct participant_trial *trial, void *plain_environment)
{
    uint64_t preloaded = 0;
    uint64_t plain = 0;
    uint64_t count = 0;
    do {
        preloaded += time_process(environ);
        plain += time_process(plain_environment);
        count++;
    } while (bench_now() < trial->end);
    participant_report(trial, "preloaded", preloaded / count);
    participant_report(trial, "plain", plain / count);
}

static char **copy_environment_without_preload(void)
{
    size_t count = 0;
    while (environ[count] != NULL)
        count++;
    char **copy = bench_allocate(count + 1, sizeof *copy);
    for (size_t from = 0, to = 0; from < count; from++) {
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            copy[to++] = environ[from];
    }
    return copy;
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    if (getenv("LD_PRELOAD") == NULL)
        participant_die("this program must run under `lull exec`");
    char **plain_environment = copy_environment_without_preload();
    participant_serve(0, run_trial, plain_environment);
    free(plain_environment);
    return 0;
}
