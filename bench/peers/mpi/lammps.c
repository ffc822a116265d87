/*
 * Runs one of LAMMPS's examples: the one that input=NAME names, or else melt. Each trial continues
 * the simulation for `steps` steps, and reports a hash of its thermodynamic state. With team=N it
 * uses the OPENMP package, and with copies=1 each rank runs a whole simulation of its own.
 */
#include "harness/participant/participant.h"

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* These come from LAMMPS's library.h, which its run-time package lacks. Errors end the process. */
void *lammps_open(int argc, char **argv, MPI_Comm communicator, void **unused);
char *lammps_command(void *lammps, const char *command);
double lammps_get_thermo(void *lammps, const char *keyword);
void lammps_close(void *lammps);

static void set_up(void *lammps, const char *example)
{
    char folder[PATH_MAX] = "";
    char file[PROTOCOL_LINE_BYTES] = "";
    bench_append(folder, sizeof folder, "%s/%s", LAMMPS_EXAMPLES, example);
    bench_append(file, sizeof file, "in.%s", example);
    /* An input file refers to its data files relative to its own folder. */
    FILE *input = chdir(folder) == 0 ? fopen(file, "re") : NULL;
    if (input == NULL)
        participant_die("cannot read %s/%s", folder, file);
    for (char line[256]; fgets(line, sizeof line, input) != NULL;) {
        if (strncmp(line, "run", strlen("run")) != 0)
            lammps_command(lammps, line);
    }
    (void)fclose(input);
    lammps_command(lammps, "run 0 post no");
}

static void run_trial(struct participant_trial *trial, void *lammps)
{
    static const char *const keywords[] = {"temp", "pe", "etotal", "press"};
    char command[PROTOCOL_LINE_BYTES] = "";
    bench_append(command, sizeof command, "run %u pre no post no",
                 (unsigned)protocol_number(trial->command, "steps", 1));
    lammps_command(lammps, command);
    uint64_t state = 0;
    /*
     * Threads add up the energy and the pressure in the order in which they finish, which changes
     * the last bits from run to run. The temperature comes from the velocities alone.
     */
    size_t count = participant_option("team", 0) != 0 ? 1 : BENCH_COUNT(keywords);
    for (size_t i = 0; i < count; i++) {
        double value = lammps_get_thermo(lammps, keywords[i]);
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        state = state * 31 + bits;
    }
    participant_report(trial, "state", state);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    const char *example = "melt";
    for (int i = 1; i < argc; i++) {
        if (protocol_find(argv[i], "input") != NULL)
            example = protocol_find(argv[i], "input");
    }
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *options[] = {argv[0],          (char[]){"-log"},   (char[]){"none"}, (char[]){"-screen"},
                       (char[]){"none"}, (char[]){"-nocite"}};
    MPI_Comm communicator = participant_option("copies", 0) != 0 ? MPI_COMM_SELF : MPI_COMM_WORLD;
    void *lammps = lammps_open(BENCH_COUNT(options), options, communicator, NULL);
    if (participant_option("team", 0) != 0) {
        /* A count of 0 leaves the number of threads to OMP_NUM_THREADS. */
        lammps_command(lammps, "package omp 0");
        lammps_command(lammps, "suffix omp");
    }
    set_up(lammps, example);
    participant_serve((unsigned)rank, run_trial, lammps);
    lammps_close(lammps);
    MPI_Finalize();
    return 0;
}
