/*
 * Quantum ESPRESSO's pw.x. It is no library, so each turn runs all of it, behind the mpirun command
 * that follows "--" among the arguments. The state that a turn reports is its total energy.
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
#define UNITS_A_RYDBERG 1e8

static _Noreturn void execute(char **command, int output)
{
    /* mpirun ends its ranks on SIGTERM. */
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && setenv("ESPRESSO_PSEUDO", ESPRESSO_PSEUDO, 1) == 0)
        execv(command[0], command);
    party_die("cannot run %s", command[0]);
}

static void play(struct party_turn *turn, void *command)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        party_die("cannot start mpirun");
    if (child == 0)
        execute(command, ends[1]);
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    if (output == NULL)
        party_die("cannot read what pw.x prints");
    char *text = NULL;
    size_t size = 0;
    if (getdelim(&text, &size, '\0', output) < 0)
        party_die("pw.x printed nothing");
    (void)fclose(output);
    const char *line = strstr(text, "!    total energy");
    const char *equals = line != NULL ? strchr(line, '=') : NULL;
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0 || equals == NULL)
        party_die("pw.x failed:\n%s", text);
    party_report(turn, "state", (uint64_t)(int64_t)(strtod(equals + 1, NULL) * UNITS_A_RYDBERG));
    free(text);
    turn->is_driver = true;
}

int main(int argc, char **argv)
{
    int own = 0;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    party_init(own, argv);
    char *program[] = {(char[]){ESPRESSO_PW}, (char[]){"-in"}, (char[]){ESPRESSO_INPUT}, NULL};
    char **command = bench_allocate((size_t)argc + BENCH_COUNT(program), sizeof *command);
    size_t count = 0;
    for (int i = own + 1; i < argc; i++)
        command[count++] = argv[i];
    memcpy(command + count, program, sizeof program);
    party_serve(0, play, command);
    free(command);
    return 0;
}
