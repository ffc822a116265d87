/*
 * Open MPI 4's mpirun gives ranks on other hosts only the variables that it is told to. Each of its
 * settings for that overrides or conflicts with something that the user may have set, so the
 * preload joins in where mpirun reads the `-x` lines of its files.
 */
#include "mpi/library.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_ours(const char *variable)
{
    static const char *const starts[] = {"LD_PRELOAD=", "ASAN_OPTIONS=", "LULL_"};
    for (size_t index = 0; index < sizeof starts / sizeof *starts; index++) {
        if (strncmp(variable, starts[index], strlen(starts[index])) == 0) {
            return true;
        }
    }
    return false;
}

LULL_MPI_EXPORT int mca_base_var_process_env_list_from_file(char ***variables);

int mca_base_var_process_env_list_from_file(char ***variables)
{
    const void *caller = __builtin_return_address(0);
    lull_function next = lull_mpi_next(__func__, caller);
    lull_function prepend = lull_mpi_next("opal_argv_prepend_nosize", caller);
    int result = next != NULL ? ((int (*)(char ***))next)(variables) : 0;
    /* mpirun refuses to have both this setting and such lines. */
    if (result != 0 || prepend == NULL || getenv("OMPI_MCA_mca_base_env_list") != NULL) {
        return result;
    }
    /* Later entries win, so the user's own do. */
    for (char **variable = environ; *variable != NULL && result == 0; variable++) {
        if (is_ours(*variable)) {
            result = ((int (*)(char ***, const char *))prepend)(variables, *variable);
        }
    }
    return result;
}
