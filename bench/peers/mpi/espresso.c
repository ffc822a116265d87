/*
 * Runs Quantum ESPRESSO's pw.x. It is not a library, so each trial runs the whole program, using
 * the mpirun command that follows "--" in the arguments. A trial reports the total energy as its
 * state.
 */
#include "harness/participant/participant.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* pw.x prints energies in Ry with eight decimals. */
#define UNITS_PER_RYDBERG 1e8

static _Noreturn void execute(char **command, int output)
{
    /* mpirun ends its ranks on SIGTERM. */
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && setenv("ESPRESSO_PSEUDO", ESPRESSO_PSEUDO, 1) == 0)
        execv(command[0], command);
    participant_die("cannot run %s", command[0]);
}

static void run_trial(struct participant_trial *trial, void *command)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        participant_die("cannot start mpirun");
    if (child == 0)
        execute(command, ends[1]);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    if (output == NULL)
        participant_die("cannot read what pw.x prints");
    char *text = NULL;
    size_t size = 0;
    if (getdelim(&text, &size, '\0', output) < 0)
        participant_die("pw.x printed nothing");
    (void)fclose(output);
    const char *line = strstr(text, "!    total energy");
    const char *equals = line != NULL ? strchr(line, '=') : NULL;
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0 || equals == NULL)
        participant_die("pw.x failed:\n%s", text);
    participant_report(trial, "state",
                       (uint64_t)(int64_t)(strtod(equals + 1, NULL) * UNITS_PER_RYDBERG));
    free(text);
    trial->omits_cpu_time = true;
}

int main(int argc, char **argv)
{
    int own_argc = 0;
    while (own_argc < argc && strcmp(argv[own_argc], "--") != 0)
        own_argc++;
    participant_init(own_argc, argv);
    char *program[] = {(char[]){ESPRESSO_PW}, (char[]){"-in"}, (char[]){ESPRESSO_INPUT}, NULL};
    char **command = bench_allocate((size_t)argc + BENCH_COUNT(program), sizeof *command);
    size_t count = 0;
    for (int i = own_argc + 1; i < argc; i++)
        command[count++] = argv[i];
    memcpy(command + count, program, sizeof program);
    participant_serve(0, run_trial, command);
    free(command);
    return 0;
}
